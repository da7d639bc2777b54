# @package _global_
# pairnorm experiment=table2
# The paper's Table 2, for GCN on Cora. `dataset=` takes any of the other three graphs.
defaults:
  - override /dataset: cora
depth: [2, 4, 6, 10, 15, 20, 30]
report:
  title: Table 2
hydra:
  sweeper:
    params:
      model: gcn
      missing_rate: 0,1
      norm: none,pairnorm_si
      model.residual: 0,1
