# @package _global_
# Iterative classification (Lu and Getoor, 2003). `depth` counts its rounds. It takes no norm.
model:
  _target_: pairnorm_exp.train.methods.classic.IterativeClassification
  ignores: [norm]
depth: 10
