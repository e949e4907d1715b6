# Deep & Cross (Wang et al. 2017): explicit feature crosses beside a network.
data:
  train: clicks/            # a file, directory or glob, relative to this file; or pass --data
  label: click
  # With no sparse or dense key here, the columns are inferred.
model:
  type: dcn
  embedding_dim: 16
  cross_layers: 3           # crosses of up to four features
  hidden: [512, 256]
