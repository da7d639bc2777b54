# @package _global_
defaults:
  - gcn3
  - override /impute: fisf
impute:
  beta: [0.5, 0.9]
  gamma: [0.7, 0.9]
