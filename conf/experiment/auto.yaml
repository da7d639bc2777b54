# @package _global_
# pairnorm experiment=auto dataset=files dataset.nodes=nodes.csv dataset.edges=edges.csv predict=true
# Seven fixed methods and their ensemble, for predictions on your own tables.
select_by: auto
ensemble: true
report:
  title: Auto
  layout: leaderboard
# Tables with relations, text, times or a number to predict also get these methods. Beside them, any other is left out
# above its `largest_size`. The size of tables is their number of rows, plus their train rows times their classes.
for_relations:
  methods: [relation_trees, relation_mlp]
  # Above this size only one of the two trains: the trees, or with more than ten classes the MLP.
  largest_size_for_both: 300000
  largest_size:
    trees: 100000
    trees_no_graph: 550000
    label_gnn: 100000
    label_gnn_deep: 100000
    sgc_pairnorm: 100000
    sgc_pairnorm_pcfi: 100000
# On a graph with at least `from_nodes` nodes, each method gets its `overrides`. One that trains in batches also gets
# as many epochs as it takes to make `steps` steps. A key that the command sets is left as it is.
for_large_graphs:
  from_nodes: 150000
  steps: 1200
  overrides:
    trees: [train.sample_nodes=200000, train.lr=0.15, train.epochs=120]
    trees_no_graph: [train.sample_nodes=200000, train.lr=0.15, train.epochs=80]
    label_gnn: [train.batch_nodes=10000]
    label_gnn_deep: [train.batch_nodes=10000]
    label_propagation: ['depth=[5,20]']
    sgc_pairnorm: [train.sample_nodes=20000, 'depth=[2,6,16]']
    sgc_pairnorm_pcfi: [train.sample_nodes=20000, 'depth=[2,6]', impute.steps=10]
hydra:
  sweeper:
    params:
      method: trees, trees_no_graph, label_gnn, label_gnn_deep, label_propagation, sgc_pairnorm, sgc_pairnorm_pcfi
