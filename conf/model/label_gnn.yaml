# @package _global_
# A residual GraphSAGE with LayerNorm that also reads the train labels. It takes no norm and no filling.
model:
  _target_: pairnorm_exp.tabular.methods.label_gnn.LabelGNN
  # The width. By default it is two units for each class, up to 64, and at least `least_hidden`.
  hidden: null
  # The least width if `hidden` is not given.
  least_hidden: 32
  dropout: 0.2
  # The model also reads the shown labels after spreading them over 1, 2, 4 and up to so many steps.
  label_steps: 8
  # Whether neighbours are summed with symmetric normalization, and not averaged.
  symmetric: true
  # The share of nodes whose features are hidden in each epoch.
  hide_features: 0.3
  # The share of train labels that are hidden, and asked for, in each epoch.
  hide_labels: 0.2
  ignores: [norm, impute]
depth: 2
train:
  epochs: 300
  lr: 0.01
  weight_decay: 0.05
  patience: 100
# The ranges for `tune`. They span the default and the shares of Shi et al. (2021).
space:
  model:
    hide_labels: interval(0.1,0.6)
