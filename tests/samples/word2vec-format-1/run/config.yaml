data:
  train: /sample/text.txt
  format: text
  shuffle: true
model:
  type: word2vec
  embedding_dim: 3
  window: 5
  negatives: 5
  subsample: 0
  min_count: 2
train:
  epochs: 2
  optimizer: {type: sgd, lr: 0.025}
  schedule: {type: linear, warmup_steps: 0, factor: 0}
  threads: 1
  seed: 1
  device: cpu
  log_every: 10s
  keep_checkpoints: 1
cluster:
  mode: geo
  geo_step: 4
  data_split: rows
  timeout_s: 60
  startup_timeout_s: 600
output: /sample/run
