# Several tasks on one shared network (Caruana 1997), each with a tower of its own.
data:
  train: clicks/            # a file, directory or glob, relative to this file; or pass --data
  label: [click, buy]
  # With no sparse or dense key here, the columns are inferred.
model:
  type: shared_bottom
  hidden: [256, 128]        # shared
  tower_hidden: [64]
  task_weights: {buy: 2}    # in the loss; 1 where not given
