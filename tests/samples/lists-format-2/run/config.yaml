data:
  train: /sample/purchases.csv
  holdout: 0
  shuffle: true
  format: auto
  time: bought_at
  user: customer
  item: product
  keys: normalized
  missing: [NA, N/A, "#N/A", <NA>, "NULL", "null", \N, NaN, nan, NaT, None]
  join: {product: /sample/products.csv}
  infer: false
  sparse:
    kind: {of: item}
  on_bad_row: fail
model:
  type: two_tower
  embedding_dim: 4
  id_dropout: 0.3
  latest_weight: 0.3
  popularity: true
  temperature: 0.25
  negatives: 1024
  history: 200
  targets: 8
train:
  epochs: 2
  min_delta: 0.0001
  batch_size: 32
  optimizer: {type: adam, lr: 0.01, beta1: 0.9, beta2: 0.999, epsilon: 1e-08, l2: 0}
  sparse_optimizer: {type: adam, lr: 0.01, beta1: 0.9, beta2: 0.999, epsilon: 1e-08, l2: 0, lazy: true}
  schedule: {type: constant, warmup_steps: 0}
  seed: 1
  device: cpu
  log_every: 10s
  keep_checkpoints: 1
  monitor: product.ndcg@10
eval:
  k: [10]
  validation_users: 10000
  seen: keep
cluster:
  mode: sync
  data_split: rows
  timeout_s: 60
  startup_timeout_s: 600
output: /sample/run
