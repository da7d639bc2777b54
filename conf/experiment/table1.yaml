# @package _global_
# pairnorm experiment=table1
# The paper's Table 1, with the quickest datasets first. For one of them, add `dataset=cora`.
depth: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 15, 20, 25, 30, 35, 40, 50, 60]
norm:
  scale: [0.1, 1, 10, 50, 100]
report:
  title: Table 1
hydra:
  sweeper:
    params:
      dataset: pubmed,cora,citeseer,coauthor_cs
      missing_rate: 0,0.2,0.4,0.6,0.8,1
      norm: none,pairnorm
