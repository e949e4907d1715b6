# Skip-gram with negative sampling, for text or item sequences. These are the settings of docs/performance.md.
data:
  train: text/              # a sentence or a sequence on each line; a file, directory or glob, or pass --data
model:
  type: word2vec
  embedding_dim: 300
  window: 5
  negatives: 5
  subsample: 1e-4           # for a small vocabulary, such as a catalogue's, 0
  min_count: 5
train:
  epochs: 3
  optimizer: {lr: 0.025}    # falls in a line to 0
