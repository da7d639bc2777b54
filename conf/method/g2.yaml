# @package _global_
defaults:
  - override /model: g2
  - override /norm: none
depth: [4, 8, 16, 32]
