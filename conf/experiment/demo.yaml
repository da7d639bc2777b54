# @package _global_
# pairnorm experiment=demo
# A small Table 1 on the synthetic graph.
depth: [1, 2, 4, 8, 16, 32]
norm:
  scale: [1, 10]
report:
  title: A small Table 1 (reduced grid)
hydra:
  sweeper:
    params:
      missing_rate: 0,0.6,1
      norm: none,pairnorm
