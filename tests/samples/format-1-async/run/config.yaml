data:
  train: /sample/rows.csv
  holdout: 0.25
  shuffle: true
  format: auto
  label:
    click: {type: binary}
  infer: false
  sparse:
    user: {hash: 16}
    shop: {size: 10}
    tags: {separator: "|"}
    city: {vocab: /sample/cities.txt}
  dense:
    price: {dim: 1, transform: log1p}
  on_bad_row: fail
model:
  type: deepfm
  embed_dense: false
  embedding_dim: 2
  hidden: [3]
  dropout: 0
  batch_norm: true
train:
  max_steps: 4
  patience: 3
  min_delta: 0.0001
  batch_size: 12
  optimizer: {type: adam, lr: 0.001, beta1: 0.9, beta2: 0.999, epsilon: 1e-08, l2: 0}
  sparse_optimizer: {type: momentum, lr: 0.05, momentum: 0.9, l2: 0, lazy: true}
  schedule: {type: constant, warmup_steps: 0}
  seed: 1
  device: cpu
  log_every: 10s
  keep_checkpoints: 1
  monitor: click.auc
eval: {}
cluster:
  mode: async
  max_staleness: 2
  prefetch: true
  data_split: rows
  timeout_s: 60
  startup_timeout_s: 600
output: /sample/run
