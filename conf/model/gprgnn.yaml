# @package _global_
# An MLP, and `depth` hops with learned weights (Chien et al., 2021), with their settings for Cora.
model:
  _target_: pairnorm_exp.nn.decoupled.GPRGNN
  hidden: 64
  dropout: 0.5
  # The hops' weights start as those of personalized PageRank, with this probability of returning.
  alpha: 0.1
  # The dropout rate of the MLP's output.
  hop_dropout: 0.5
depth: 10
adjacency: sym
train:
  epochs: 1000
  lr: 0.01
  patience: 200
# The ranges for `tune`. These are the values that its authors use for their graphs.
space:
  model:
    alpha: choice(0.0,0.1,0.2,0.5,0.9,1.0)
    hop_dropout: choice(0.5,0.7)
