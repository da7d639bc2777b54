# @package _global_
defaults:
  - override /model: gcn
  - override /norm: none
depth: [4, 8, 16, 32]
model:
  residual: 1
train:
  patience: 100
