# Neural collaborative filtering (He et al. 2017): matrix factorization beside a network. It needs negative rows.
data:
  train: clicks/            # a file, directory or glob, relative to this file; or pass --data
  label: click
  user: user
  item: item
model:
  type: ncf
  factors: 16               # the vectors that are multiplied
  embedding_dim: 32         # those that go to the network
  hidden: [64, 32, 16]
