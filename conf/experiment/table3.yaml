# @package _global_
# pairnorm experiment=table3
# The paper's Table 3, for GAT on Cora. `dataset=` takes any of the other three graphs.
defaults:
  - override /dataset: cora
depth: [2, 4, 6, 10, 15, 20, 30]
report:
  title: Table 3
hydra:
  sweeper:
    params:
      model: gat
      missing_rate: 0,1
      norm: none,pairnorm_si
      model.residual: 0,1
