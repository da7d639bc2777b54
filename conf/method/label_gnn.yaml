# @package _global_
defaults:
  - override /model: label_gnn
  - override /norm: none
