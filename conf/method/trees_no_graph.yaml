# @package _global_
defaults:
  - override /model: trees
  - override /norm: none
depth: 1  # it has no effect
model:
  links: false
  ignores: [norm, impute, graph]
