# Deep Interest Network (Zhou et al. 2018): weighs the user's history by the item that is shown.
data:
  train: clicks/            # a file, directory or glob, relative to this file; or pass --data
  label: click
  user: user
  item: item
  time: at                  # a row's history is the user's last 50 clicked items before this time
model:
  type: din
  embedding_dim: 16
  attention_hidden: [80, 40]  # the network that weighs each entry
  hidden: [200, 80]
