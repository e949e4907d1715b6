# Progressive layered extraction (Tang et al. 2020): shared experts and each task's own, level upon level.
data:
  train: clicks/            # a file, directory or glob, relative to this file; or pass --data
  label: [click, buy]
  # With no sparse or dense key here, the columns are inferred.
model:
  type: ple
  levels: 2                 # 1 is the paper's CGC
  experts: 2                # shared, at each level
  task_experts: 1
  hidden: [128]             # of each expert
  tower_hidden: [32]
