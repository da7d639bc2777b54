# @package _global_
defaults:
  - override /model: gcn
  - override /norm: contranorm
depth: [2, 4, 6, 10]
train:
  patience: 100
