# pairnorm dataset=graph dataset.path=graph.graphml
# A GraphML, GML or GEXF file, or a networkx graph that is passed to `run()`. It shares most keys with `files`.
_target_: pairnorm_exp.tabular.reading.files.read_graph
# The file that holds the graph.
path: ???
id_column: null
label_column: label
split_column: split
weight_column: weight
ignore: []
categorical: []
numeric: []
dates: []
date_format: null
max_categories: 100
missing_values: [NA, NaN]
exact_labels: false
decimal: null
day_first: null
time_zone: null
encoding: utf-8-sig
link_by: []
directed: false
type_column: null
text: []
time_column: null
edge_time_column: null
task: classification
split: auto
fractions: [0.6, 0.2]
feature_norm: standardize
metrics: [acc, macro_f1, roc_auc]
