# xDeepFM (Lian et al. 2018): crosses of whole vectors, beside a network and a linear term.
data:
  train: clicks/            # a file, directory or glob, relative to this file; or pass --data
  label: click
  # With no sparse or dense key here, the columns are inferred.
model:
  type: xdeepfm
  embedding_dim: 16
  cin: [32, 32]             # the maps of each level; a level costs fields x maps x the maps before it
  hidden: [256, 128]
