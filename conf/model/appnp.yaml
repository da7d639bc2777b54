# @package _global_
# An MLP, followed by `depth` steps of personalized PageRank (Gasteiger et al., 2019). The norm acts inside the MLP.
model:
  _target_: pairnorm_exp.nn.geometric.APPNP
  hidden: 64
  dropout: 0.5
  # The probability that PageRank's walk returns to its start.
  alpha: 0.1
depth: 10
adjacency: sym
train:
  lr: 0.01
  weight_decay: 0.005
  patience: 100
# The ranges for `tune`. Its paper finds the best alpha from 0.05 to 0.2.
space:
  model:
    alpha: interval(0.05,0.2)
