# SASRec (Kang and McAuley 2018): a transformer over each user's events, which predicts the next item.
# The model's values are the defaults, written out to be changed.
#
#   rectool train -c configs/sasrec.yaml --data events.csv
data:
  user: user
  item: item
  time: at
  holdout_by: last   # each user's last event is validated on
model:
  type: sasrec
  embedding_dim: 64  # the length of an item's vector, and the width of the transformer
  history: 200       # how many of the last events it sees
  blocks: 2
  heads: 1
  dropout: 0.1       # raise it if users have few events
  negatives: 512     # the items that a step sets against the targets
train:
  optimizer: {type: adam, lr: 0.005}
