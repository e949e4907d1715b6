# Multi-gate mixture of experts (Ma et al. 2018): each task mixes the shared experts in its own way.
data:
  train: clicks/            # a file, directory or glob, relative to this file; or pass --data
  label: [click, buy]
  # With no sparse or dense key here, the columns are inferred.
model:
  type: mmoe
  experts: 8
  hidden: [128, 64]         # of each expert
  tower_hidden: [32]
train:
  monitor: buy.auc          # which task decides when to stop
