# @package _global_
defaults:
  - override /model: sgc
  - override /norm: dgn
depth: [2, 6, 16, 40]
train:
  patience: 100
