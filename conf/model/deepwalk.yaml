# @package _global_
# Perozzi et al., 2014. depth is the window.
model:
  _target_: pairnorm_exp.train.methods.deepwalk.DeepWalk
  hidden: 128
  walks: 80
  walk_length: 40
  negatives: 5
  ignores: [norm, impute, features]
depth: 10
