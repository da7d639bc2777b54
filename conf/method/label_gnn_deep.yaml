# @package _global_
defaults:
  - override /model: label_gnn
  - override /norm: none
depth: 8
model:
  least_hidden: 16
  dropout: 0.1
  label_steps: 0
  symmetric: false
  hide_features: 0.0
train:
  epochs: 500
