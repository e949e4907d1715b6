# Logistic regression: a weight for each key and each number. The quickest baseline.
data:
  train: clicks/            # a file, directory or glob, relative to this file; or pass --data
  label: click
  # With no sparse or dense key here, the columns are inferred.
model:
  type: lr
train:
  # L1 drives the weights of useless keys to exactly zero. Remove this line for the default, Adagrad.
  sparse_optimizer: {type: ftrl, l1: 0.001}
