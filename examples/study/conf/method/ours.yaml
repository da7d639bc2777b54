# @package _global_
defaults:
  - tuned_gcn
  - override /norm: half_pairnorm
train:
  penalty:
    _target_: mine.keep_neighbours_apart
    least: 0.2
space:
  train:
    penalty:
      least: interval(0.05,0.5)
