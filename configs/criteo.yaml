# DeepFM on Criteo's raw logs. docs/examples.md says where to get them. It has not been run on that data.
data:
  train: criteo/train.txt   # or a directory of day_N.gz
  format: criteo
  label: label
  holdout: 0.02
  infer: true               # the format's 13 numbers and 26 slots
model:
  type: deepfm
  embedding_dim: 10
  hidden: [400, 400, 400]
train:
  epochs: 1
  batch_size: 4096
  checkpoint_every: 30m
