# @package _global_
defaults:
  - override /model: sgc
  - override /norm: pairnorm
  - override /impute: fisf
depth: [2, 6, 16, 40]
norm:
  scale: 10  # as in the authors' example for SGC
