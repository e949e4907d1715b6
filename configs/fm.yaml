# Factorization machine (Rendle 2010): logistic regression, plus a dot product for each pair of slots.
data:
  train: clicks/            # a file, directory or glob, relative to this file; or pass --data
  label: click
  # With no sparse or dense key here, the columns are inferred.
model:
  type: fm
  embedding_dim: 16
  embed_dense: false        # true makes each dense number a field too
