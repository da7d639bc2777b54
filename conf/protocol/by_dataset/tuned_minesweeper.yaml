# @package _global_
dataset:
  folds: [0, 1, 2]
seed: 0
