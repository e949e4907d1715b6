# FinalMLP (Mao et al. 2023): two networks that each see gated features, joined by a bilinear product.
data:
  train: clicks/            # a file, directory or glob, relative to this file; or pass --data
  label: click
  # With no sparse or dense key here, the columns are inferred.
model:
  type: final_mlp
  embedding_dim: 16
  hidden: [256, 128]        # the first network; data.user, if it is given, computes its gate
  second_hidden: [128]      # the second, whose gate comes from data.item
  heads: 4                  # more heads make the product smaller
