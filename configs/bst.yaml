# Behavior Sequence Transformer (Chen et al. 2019): the history and the item that is shown attend to each other.
data:
  train: clicks/            # a file, directory or glob, relative to this file; or pass --data
  label: click
  user: user
  item: item
  time: at                  # a row's history is the user's last 50 clicked items before this time
model:
  type: bst
  embedding_dim: 32
  blocks: 1
  heads: 4
  hidden: [256, 128]
