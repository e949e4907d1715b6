# Entire space multi-task model (Ma et al. 2018): learns conversion from all impressions, not only the clicked.
data:
  train: clicks/            # a file, directory or glob, relative to this file; or pass --data
  label: [click, buy]      # in this order; buy_score is p(click and buy)
  # With no sparse or dense key here, the columns are inferred.
model:
  type: esmm
  hidden: [256, 64]         # of each task's tower
