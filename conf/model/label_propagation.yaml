# @package _global_
# Label propagation (Zhou et al., 2004). `depth` counts its steps. It takes no features and no norm.
model:
  _target_: pairnorm_exp.train.methods.classic.LabelPropagation
  # The share of each step that comes from the neighbours, and not from the known labels.
  alpha: 0.99
  ignores: [norm, impute, features]
depth: [5, 10, 20, 50]
adjacency: sym
# The ranges for `tune`. It has no learning rate or weight decay.
space:
  train:
    lr: null
    weight_decay: null
  model:
    alpha: interval(0.5,0.999)
