# DCN-V2 (Wang et al. 2021): cross layers with a whole matrix each.
data:
  train: clicks/            # a file, directory or glob, relative to this file; or pass --data
  label: click
  # With no sparse or dense key here, the columns are inferred.
model:
  type: dcn_v2
  embedding_dim: 16
  cross_layers: 2
  rank: 64                  # factors each matrix; remove it for full rank
  structure: stacked        # the network reads the crosses; or parallel
  hidden: [512, 256]
