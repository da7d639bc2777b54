# @package _global_
# The dataset's tuned GCN, after FISF has filled the features. It stops early, to save time.
defaults:
  - tuned_gcn
  - override /impute: fisf
dataset:
  # The recipes for Cora and CiteSeer read raw features, which method=tuned_gcn alone does not set.
  feature_norm: none
train:
  patience: 100
