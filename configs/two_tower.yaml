# Each user's best items, from a log of events. This is larger and slower than the default, and a little more accurate
# on a large catalogue.
data:
  train: events.csv         # a file, directory or glob, relative to this file; or pass --data
  user: user
  item: item
  # time: bought_at         # if the log has one
  # join: {item: items.csv} # what is known of the items
model:
  type: two_tower
  embedding_dim: 192
  negatives: 2048           # the items that a step sets against its targets
train:
  optimizer: {type: adam, lr: 0.005}
  min_delta: 0.0005
