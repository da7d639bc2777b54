# @package _global_
dataset:
  split: tuned
  feature_norm: none
