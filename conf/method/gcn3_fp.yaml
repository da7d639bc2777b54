# @package _global_
defaults:
  - gcn3
  - override /impute: feature_propagation
impute:
  steps: [40, 100, 200]
