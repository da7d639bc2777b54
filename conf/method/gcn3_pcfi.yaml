# @package _global_
defaults:
  - gcn3
  - override /impute: pcfi
impute:
  alpha: [0.5, 0.9]
  beta: [0.0, 1.0]
