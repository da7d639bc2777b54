# @package _global_
# LightGBM on propagated features and labels. `depth` is how far the labels are spread. It takes no norm and no filling.
model:
  _target_: pairnorm_exp.tabular.methods.trees.Trees
  ignores: [norm, impute]
depth: 16
train:
  lr: 0.03
  patience: 60
# The ranges for `tune`. Boosting has larger learning rates than Adam, and no weight decay.
space:
  train:
    lr: tag(log,interval(0.01,0.3))
    weight_decay: null
