data:
  train: /sample/rows.csv
  holdout: 0.25
  shuffle: true
  format: auto
  label:
    click: {type: binary}
  holdout_by: random
  keys: normalized
  missing: [NA, N/A, "#N/A", <NA>, "NULL", "null", \N, NaN, nan, NaT, None]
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
  sparse_optimizer: {type: ftrl, lr: 0.1, beta: 0.01, l1: 0.05, l2: 0, lazy: true}
  schedule: {type: constant, warmup_steps: 0}
  seed: 1
  device: cpu
  log_every: 10s
  keep_checkpoints: 1
  monitor: click.auc
  refit: false
eval: {}
cluster:
  mode: sync
  data_split: rows
  timeout_s: 60
  startup_timeout_s: 600
output: /sample/run
