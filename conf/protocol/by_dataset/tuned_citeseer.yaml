# @package _global_
dataset:
  split: planetoid
  feature_norm: none
