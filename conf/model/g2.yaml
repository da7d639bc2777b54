# @package _global_
# Gradient gating on a GCN: a node stops changing once it is like its neighbours (Rusch et al., 2023).
model:
  _target_: pairnorm_exp.nn.g2.G2
  hidden: 64
  dropout: 0.5
  # The power of the differences between neighbours, a whole number. Its paper calls it p.
  power: 2
depth: 16
adjacency: sym
train:
  lr: 0.01
  patience: 200
# The ranges for `tune`. Its paper tries p from 1 to 5.
space:
  model:
    power: int(interval(1,5))
