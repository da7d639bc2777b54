# pairnorm dataset=graph dataset.path=graph.graphml    (or .gml, .gexf)
# Also holds the settings for a networkx graph passed to run().
_target_: pairnorm_exp.data.files.read_graph
path: ???
id_column: null  # an attribute to use in place of the graph's own ids
label_column: label
split_column: split
weight_column: weight
ignore: []
categorical: []
numeric: []
dates: []
date_format: null  # of the columns in `dates`, such as '%d%b%Y'
max_categories: 100
missing_values: [NA, NaN]
exact_labels: false
decimal: null
day_first: null
encoding: utf-8-sig
link_by: []  # columns whose equal values link rows
directed: false
type_column: null  # of the edges
text: []
time_column: null
task: classification  # or regression
split: auto
fractions: [0.6, 0.2]
feature_norm: standardize
metrics: [acc, macro_f1, roc_auc]
