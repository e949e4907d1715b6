# DeepFM (Guo et al. 2017): a factorization machine and a network that share their embeddings.
data:
  train: clicks/            # a file, directory or glob, relative to this file; or pass --data
  valid: valid.csv          # without it, a tenth of train is held out
  label: click
  sparse:
    user: {}                # any text or integer; the table grows
    shop: {size: 5000}      # integer ids in [0, 5000); anything else is an error
    query: {hash: 100000}   # hashed into buckets
    tags: {separator: "|"}  # a bag of values
  dense:
    price: {transform: log1p}
model:
  type: deepfm
  embedding_dim: 16
  hidden: [400, 400, 400]
train:
  batch_size: 512
  checkpoint_every: 30m     # and after every epoch
