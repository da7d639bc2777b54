# @package _global_
defaults:
  - override /model: trees
  - override /norm: none
