# @package _global_
# LightGBM on the features and labels that each relation leads to. `depth` is how far the labels are spread.
model:
  _target_: pairnorm_exp.tabular.methods.relation_trees.RelationTrees
  ignores: [norm, impute]
depth: 8
train:
  lr: 0.03
  patience: 60
# The ranges for `tune`. Boosting has larger learning rates than Adam, and no weight decay.
space:
  train:
    lr: tag(log,interval(0.01,0.3))
    weight_decay: null
