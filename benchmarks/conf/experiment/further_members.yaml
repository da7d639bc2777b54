# @package _global_
# pairnorm --config-dir benchmarks/conf experiment=further_members
# Asks whether two further members would help the ensemble of experiment=imputation. The row `ensemble` has both.
defaults:
  - imputation
# Each list has the twelve methods of experiment=imputation. The second and third end in one further member.
portfolios:
  with_neither: [gcn3_fp, gcn3_pcfi, gcn3_fisf, label_propagation, sgc_pairnorm, sgc_pairnorm_fp, sgc_pairnorm_pcfi,
    sgc_pairnorm_fisf, trees, trees_no_graph, label_gnn, label_gnn_deep]
  with_tuned: [gcn3_fp, gcn3_pcfi, gcn3_fisf, label_propagation, sgc_pairnorm, sgc_pairnorm_fp, sgc_pairnorm_pcfi,
    sgc_pairnorm_fisf, trees, trees_no_graph, label_gnn, label_gnn_deep, tuned_gcn_fisf]
  with_mask: [gcn3_fp, gcn3_pcfi, gcn3_fisf, label_propagation, sgc_pairnorm, sgc_pairnorm_fp, sgc_pairnorm_pcfi,
    sgc_pairnorm_fisf, trees, trees_no_graph, label_gnn, label_gnn_deep, gcn3_mask]
report:
  title: Further members
  baseline: with_neither
hydra:
  sweeper:
    params:
      dataset: cora,citeseer
      method: >-
        gcn3_fp, gcn3_pcfi, gcn3_fisf, label_propagation, sgc_pairnorm, sgc_pairnorm_fp, sgc_pairnorm_pcfi,
        sgc_pairnorm_fisf, trees, trees_no_graph, label_gnn, label_gnn_deep, tuned_gcn_fisf, gcn3_mask
