# @package _global_
# pairnorm experiment=auto dataset=files dataset.nodes=nodes.csv dataset.edges=edges.csv predict=true
# A fixed portfolio, and its ensemble with weights chosen on validation.
select_by: auto
ensemble: true
report:
  title: Auto
  layout: leaderboard
# Tables with relations, text, times or a number to predict also get these methods. Beside them, any other is left out
# if it is expected to take more than so many seconds of one core for each seed and split.
for_relations:
  methods: [relation_trees, relation_mlp]
  others_seconds: 60
hydra:
  sweeper:
    params:
      method: trees, trees_no_graph, label_gnn, label_gnn_deep, label_propagation, sgc_pairnorm, sgc_pairnorm_pcfi
