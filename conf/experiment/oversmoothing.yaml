# @package _global_
# pairnorm experiment=oversmoothing
# SGC's loss, accuracy and smoothness against depth, on a random split of 3, 10 and 87 %.
defaults:
  - override /dataset: cora
dataset:
  split: random
  feature_norm: none  # on row_sum, plain SGC underfits this unbalanced split at every depth
depth: [1, 2, 3, 4, 5, 6, 8, 10, 15, 20, 25, 30, 35, 40, 45, 50]
measure: true
report:
  title: Oversmoothing in SGC
hydra:
  sweeper:
    params:
      norm: none,pairnorm
