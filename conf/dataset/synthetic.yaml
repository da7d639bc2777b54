# A generated citation-like graph. It stands for no real dataset.
_target_: pairnorm_exp.data.synthetic.citation_graph
num_nodes: 1200
num_features: 200
num_classes: 5
degree: 4.0
seed: 0
homophily: null  # the share of edges within a class; by default about 0.72
