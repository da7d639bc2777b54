# @package _global_
# pairnorm experiment=deep
# GCN and GAT against depth on Cora, with and without PairNorm-SI.
defaults:
  - override /dataset: cora
depth: [2, 4, 6, 10, 15, 20, 30]
report:
  title: Deep GCN and GAT
hydra:
  sweeper:
    params:
      model: gcn,gat
      norm: none,pairnorm_si
