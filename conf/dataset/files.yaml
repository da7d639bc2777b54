# pairnorm dataset=files dataset.nodes=nodes.csv dataset.edges=edges.csv predict=true
_target_: pairnorm_exp.data.files.read_files
nodes: ???  # a table, or a list of tables to join on the id
edges: null  # a table, or a list of tables that are each a relation
id_column: id
label_column: label
split_column: split
source_column: source
target_column: target
weight_column: weight
ignore: []
categorical: []
numeric: []
dates: []
date_format: null  # of the columns in `dates`, such as '%d%b%Y'
max_categories: 100
missing_values: [NA, NaN]
exact_labels: false
header: null
separator: null
decimal: null
day_first: null
encoding: utf-8-sig
nodes_sheet: null
edges_sheet: null
link_by: []  # columns whose equal values link rows
directed: false
type_column: null  # of the edges
bipartite: false
text: []
time_column: null
task: classification  # or regression
split: auto
fractions: [0.6, 0.2]
feature_norm: standardize
metrics: [acc, macro_f1, roc_auc]
