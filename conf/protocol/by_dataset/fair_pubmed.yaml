# @package _global_
dataset:
  split: planetoid
  split_seed: [0, 1, 2, 3, 4]
  folds: null
