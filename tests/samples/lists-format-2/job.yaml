data: {train: purchases.csv, user: customer, item: product, time: bought_at, join: {product: products.csv}}
model: {embedding_dim: 4}
train: {epochs: 2, keep_checkpoints: 1}
