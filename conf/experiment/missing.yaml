# @package _global_
# pairnorm experiment=missing
# SGC, GCN and GAT against depth, with no features outside the train set. The paper pairs SGC with `pairnorm`, and the
# others with `pairnorm_si`.
defaults:
  - override /dataset: cora
missing_rate: 1.0
depth: [2, 4, 6, 10, 15, 20, 30]
norm:
  scale: ${oc.select:model.scale_grid,1.0}
report:
  title: All validation and test features missing
hydra:
  sweeper:
    params:
      model: sgc,gcn,gat
      norm: none,pairnorm,pairnorm_si
