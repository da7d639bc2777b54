# A generated graph that resembles a citation network. Its scores say nothing about any real dataset.
_target_: pairnorm_exp.data.synthetic.citation_graph
# The number of nodes.
num_nodes: 1200
# The number of features.
num_features: 200
# The number of classes.
num_classes: 5
# The mean number of neighbours.
degree: 4.0
# The seed that generates the graph.
seed: 0
# The share of edges that stay within a class. By default it is about 0.72, with five classes.
homophily: null
