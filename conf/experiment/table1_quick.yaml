# @package _global_
# pairnorm experiment=table1_quick
# A reduced Table 1 on Cora, with three missing rates and a coarse grid.
defaults:
  - override /dataset: cora
depth: [1, 2, 4, 8, 15, 25, 40, 60]
norm:
  scale: [1, 10, 100]
report:
  title: Table 1, reduced (three rates, a coarse grid)
hydra:
  sweeper:
    params:
      missing_rate: 0,0.6,1
      norm: none,pairnorm
