# Field-aware factorization machine (Juan et al. 2016): a key has a vector for each field that it meets.
data:
  train: clicks/            # a file, directory or glob, relative to this file; or pass --data
  label: click
  # With no sparse or dense key here, the columns are inferred.
model:
  type: ffm
  embedding_dim: 4          # a key has this many weights for each field
