# Wide & Deep (Cheng et al. 2016): logistic regression memorizes, and a network generalizes.
data:
  train: clicks/            # a file, directory or glob, relative to this file; or pass --data
  label: click
  # With no sparse or dense key here, the columns are inferred.
model:
  type: wide_deep           # put hand-made crosses in the data, as slots of their own
  embedding_dim: 16
  hidden: [512, 256, 128]
