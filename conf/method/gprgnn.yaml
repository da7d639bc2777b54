# @package _global_
defaults:
  - override /model: gprgnn
  - override /norm: none
depth: [2, 5, 10, 20]
