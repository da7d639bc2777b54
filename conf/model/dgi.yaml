# @package _global_
# Deep Graph Infomax and a linear head (Veličković et al., 2019). `depth` counts the encoder's layers.
model:
  _target_: pairnorm_exp.train.methods.dgi.DGI
  hidden: 512
depth: 1
adjacency: sym
train:
  lr: 0.001
  weight_decay: 0.0
  patience: 20
# The ranges for `tune`. These are the widths of its paper.
space:
  model:
    hidden: choice(256,512)
