# @package _global_
# Iterative classification (Lu and Getoor, 2003). `depth` counts its rounds. It takes no norm.
model:
  _target_: pairnorm_exp.train.methods.classic.IterativeClassification
  ignores: [norm]
depth: 10
# The ranges for `tune`. It has no use for `train.lr` or `train.weight_decay`.
space:
  train:
    lr: null
    weight_decay: null
