# @package _global_
dataset:
  split: per_class
  split_seed: [0, 1, 2, 3, 4]
  folds: null
