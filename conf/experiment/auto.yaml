# @package _global_
# pairnorm experiment=auto dataset=files dataset.nodes=nodes.csv dataset.edges=edges.csv predict=true
# A fixed portfolio, and its ensemble with weights chosen on validation.
select_by: auto
ensemble: true
report:
  title: Auto
  layout: leaderboard
hydra:
  sweeper:
    params:
      method: trees, trees_no_graph, label_gnn, label_gnn_deep, label_propagation, sgc_pairnorm, sgc_pairnorm_pcfi
