# @package _global_
# Zhou et al., 2004. depth is the number of steps.
model:
  _target_: pairnorm_exp.train.methods.classic.LabelPropagation
  alpha: 0.99
  ignores: [norm, impute, features]
depth: [5, 10, 20, 50]
adjacency: sym
