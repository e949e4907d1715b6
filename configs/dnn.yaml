# A plain network over the embeddings and the dense numbers.
data:
  train: clicks/            # a file, directory or glob, relative to this file; or pass --data
  label: click
  # With no sparse or dense key here, the columns are inferred.
model:
  type: dnn
  embedding_dim: 16
  hidden: [512, 256, 128]
  dropout: 0.1              # after each hidden layer
  batch_norm: false         # before each ReLU
