data:
  train: rows.csv
  label: click
  holdout: 0.25
  sparse: {user: {hash: 16}, shop: {size: 10}, tags: {separator: "|"}, city: {vocab: cities.txt}}
  dense: {price: {transform: log1p}}
model: {embedding_dim: 2, hidden: [3], batch_norm: true}
train: {batch_size: 12, keep_checkpoints: 1, optimizer: adam, sparse_optimizer: momentum}
cluster: {mode: async}
