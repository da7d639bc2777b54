# @package _global_
# pairnorm experiment=tuned dataset=photo method=tuned_sage
# The tuned baselines of Luo et al., 2024, on that paper's splits and features.
defaults:
  - override /protocol: tuned
  - override /dataset: cora
report:
  title: Tuned baselines
hydra:
  sweeper:
    params:
      method: tuned_gcn,tuned_sage,tuned_gat
