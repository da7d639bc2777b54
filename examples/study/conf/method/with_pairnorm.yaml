# @package _global_
defaults:
  - tuned_gcn
  - override /norm: pairnorm
