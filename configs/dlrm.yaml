# DLRM (Naumov et al. 2019): the dot products of all embeddings and of the dense numbers' own vector.
data:
  train: clicks/            # a file, directory or glob, relative to this file; or pass --data
  label: click
  # With no sparse or dense key here, the columns are inferred.
model:
  type: dlrm
  embedding_dim: 16
  bottom_hidden: [512, 256, 64]   # over the dense numbers; a last layer of embedding_dim follows
  hidden: [512, 256]              # over the dot products
