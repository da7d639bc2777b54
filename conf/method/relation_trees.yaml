# @package _global_
defaults:
  - override /model: relation_trees
  - override /norm: none
