# @package _global_
# A GCN with an initial residual and identity mapping (Chen et al., 2020), with their settings for Cora.
model:
  _target_: pairnorm_exp.nn.geometric.GCNII
  hidden: 64
  dropout: 0.6
  # The share of the initial residual.
  alpha: 0.1
  # The strength of a layer's weights beside the identity, which the paper calls λ.
  theta: 0.5
  # The weight decay of the convolutions.
  conv_weight_decay: 0.01
depth: 64
adjacency: sym
train:
  lr: 0.01
  patience: 100
# The ranges for `tune`. These are the values that its paper uses for its graphs.
space:
  model:
    alpha: choice(0.1,0.2,0.5)
    theta: choice(0.5,1.0,1.5)
