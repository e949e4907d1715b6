data: {train: text.txt}
model: {type: word2vec, embedding_dim: 3, min_count: 2, subsample: 0}
train: {epochs: 2, threads: 1, keep_checkpoints: 1}
