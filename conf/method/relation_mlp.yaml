# @package _global_
defaults:
  - override /model: relation_mlp
  - override /norm: none
