# @package _global_
# A residual MLP on the features and labels that each relation leads to. `depth` is how far the labels are spread.
model:
  _target_: pairnorm_exp.tabular.methods.relation_mlp.RelationMLP
  hidden: 192
  dropout: 0.2
  ignores: [norm, impute]
depth: 8
train:
  epochs: 30
  lr: 0.002
  weight_decay: 0.05
  patience: 5
# The ranges for `tune`. These widths lie on both sides of the default.
space:
  model:
    hidden: choice(96,192,384)
