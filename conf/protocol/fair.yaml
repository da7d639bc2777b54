# @package _global_
# The first five of a dataset's own splits. The files in by_dataset/ draw five for the public graphs that have only one.
dataset:
  folds: [0, 1, 2, 3, 4]
