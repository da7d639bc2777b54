# @package _global_
# An MLP, and `depth` hops that each node weighs for itself (Liu, Gao and Ji, 2020), with their settings for Cora.
model:
  _target_: pairnorm_exp.nn.decoupled.DAGNN
  hidden: 64
  dropout: 0.8
depth: 10
adjacency: sym
train:
  epochs: 1000
  lr: 0.01
  weight_decay: 0.005
  patience: 100
# The ranges for `tune`. Its paper searches only the depth and the shared keys, at this width.
space:
  model:
    hidden: choice(64)
