# @package _global_
# The GCN that papers on filling evaluate with (Rossi et al., 2022; Um et al., 2023).
defaults:
  - override /model: gcn
  - override /norm: none
depth: 3
adjacency: sym
dataset:
  feature_norm: none
model:
  dropout: 0.5
  input_dropout: 0.0
train:
  epochs: 10000
  weight_decay: 0.0
  patience: 200
