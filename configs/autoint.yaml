# AutoInt (Song et al. 2019): each field attends to all the others.
data:
  train: clicks/            # a file, directory or glob, relative to this file; or pass --data
  label: click
  # With no sparse or dense key here, the columns are inferred.
model:
  type: autoint
  embedding_dim: 16
  attention: [32, 32, 32]   # the width of each layer, over all its heads
  heads: 2
  # hidden: [256, 128]      # a network beside them makes it AutoInt+
