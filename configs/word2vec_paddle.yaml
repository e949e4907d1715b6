# PaddleRec's One Billion Word benchmark, from its prepared files. It has not been run at that size.
data:
  train: train_data/        # lines of ids, already subsampled
  word_counts: dict/word_count_dict.txt
model:
  type: word2vec
  embedding_dim: 300
train:
  epochs: 15
  optimizer: {lr: 0.01}     # Paddle's 1.0 is for the mean of 100 pairs
  schedule: {type: exponential, factor: 0.999, steps: 1900000}    # its 100,000 batches are about so many words
cluster:
  mode: geo
  data_split: files
