# @package _global_
# pairnorm experiment=untrained
# How fast untrained networks of 128 layers make the nodes alike. `measure=true` adds the slower measures.
defaults:
  - override /dataset: cora
depth: 128
seed: [0, 1, 2]
diagnose: true
train:
  epochs: 0
report:
  title: Untrained networks
hydra:
  sweeper:
    params:
      model: gcn,gat
      norm: none,pairnorm
