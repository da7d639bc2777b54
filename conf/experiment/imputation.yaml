# @package _global_
# pairnorm experiment=imputation
# The protocol of papers on imputation, with 99.5 % of the nodes bare. A draw is a seed with a split of its own. For
# fewer than ten, write `seed=0,1,2`.
defaults:
  - override /missing_pattern: anywhere
dataset:
  largest_component: true
  split: development
  split_seed: ${seed}
missing_rate: 0.995
ensemble: true
portfolios:
  auto: [trees, trees_no_graph, label_gnn, label_gnn_deep, label_propagation, sgc_pairnorm, sgc_pairnorm_pcfi]
report:
  title: Imputation
  layout: leaderboard
hydra:
  sweeper:
    params:
      dataset: cora,citeseer,photo
      seed: range(10)
      method: >-
        gcn3_fp, gcn3_pcfi, gcn3_fisf, label_propagation, sgc_pairnorm, sgc_pairnorm_fp, sgc_pairnorm_pcfi,
        sgc_pairnorm_fisf, trees, trees_no_graph, label_gnn, label_gnn_deep
