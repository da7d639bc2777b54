# @package _global_
# DeepWalk with negative sampling, and a linear head (Perozzi et al., 2014). `depth` is the window. It takes no features
# and no norm.
model:
  _target_: pairnorm_exp.train.methods.deepwalk.DeepWalk
  hidden: 128
  # The number of walks from each node.
  walks: 80
  # The length of a walk.
  walk_length: 40
  # The number of negative samples for each pair of nodes.
  negatives: 5
  ignores: [norm, impute, features]
depth: 10
# The ranges for `tune`. It has no use for `train.lr` or `train.weight_decay`. The widths are among those of its paper.
space:
  train:
    lr: null
    weight_decay: null
  model:
    hidden: choice(32,64,128,256)
