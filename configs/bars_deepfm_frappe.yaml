# DeepFM on Frappe_x1 with the settings of the BARS benchmark (github.com/reczoo/BARS), which reports a test AUC of
# 0.9842. rectool has not been run on that data.
data:
  train: Frappe_x1/train.csv
  valid: Frappe_x1/valid.csv
  label: label
model:
  type: deepfm
  embedding_dim: 10
  hidden: [400, 400, 400]
  batch_norm: true
  dropout: 0.2
train:
  batch_size: 4096
  optimizer: {type: adam, lr: 0.001}
  sparse_optimizer: {l2: 0.05, lazy: false}   # the penalty acts on the whole table at every step
  schedule: {type: plateau, factor: 0.1}
  patience: 2
