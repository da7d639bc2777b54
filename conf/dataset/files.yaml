# pairnorm dataset=files dataset.nodes=nodes.csv dataset.edges=edges.csv predict=true
# Your own tables. See docs/guides/your-data.md.
_target_: pairnorm_exp.tabular.reading.files.read_files
# The node table, or a list of tables to join on the id.
nodes: ???
# The edge table, or a list of tables that are each a relation. With `link_by`, it may be left out.
edges: null
# The column with each node's id. In a graph file, it names an attribute to use in place of the graph's own ids.
id_column: id
# The column with the labels.
label_column: label
# The optional column that says `train`, `val` or `test`.
split_column: split
# The column with the id at which an edge starts.
source_column: source
# The column with the id at which an edge ends.
target_column: target
# The optional column with the edges' weights.
weight_column: weight
# The columns that are not to be features.
ignore: []
# The columns to one-hot encode, whatever they hold.
categorical: []
# The columns to read as numbers.
numeric: []
# The columns to read as dates.
dates: []
# The format of the columns in `dates`, in the codes of `strftime`, such as `%d%b%Y`.
date_format: null
# The most different values that a column of categories may have.
max_categories: 100
# Further texts or numbers that stand for a missing value or label.
missing_values: [NA, NaN]
# Whether to take every label as it is spelled. See docs/reference/data-formats.md#labels.
exact_labels: false
# `false` if a table has no header, and `true` if its header is a row of numbers.
header: null
# The character between the cells of a CSV file. By default it is detected.
separator: null
# The decimal mark, for a file in which that is ambiguous.
decimal: null
# Whether the day comes before the month, for dates in which that is ambiguous.
day_first: null
# The time zone, such as `Europe/Berlin`, of the times that have no offset. Those that end in an abbreviation such as CEST need it.
time_zone: null
# The encoding of text files, such as `cp1252` or `utf-16`.
encoding: utf-8-sig
# The sheet of a workbook that has the nodes. By default it is the one that has their columns.
nodes_sheet: null
# The sheet of a workbook that has the edges.
edges_sheet: null
# The columns whose equal values link rows. See docs/guides/relations.md.
link_by: []
# Whether incoming and outgoing edges are kept apart.
directed: false
# The column of the edge table that has each edge's type.
type_column: null
# Whether the edges' targets are things that are not nodes, such as shops.
bipartite: false
# The columns that hold free text.
text: []
# The column with each row's time. A row is then predicted from earlier rows only.
time_column: null
# The column with each edge's time, if its name is not that of `time_column`. An edge that is dated after both its rows is left out.
edge_time_column: null
# `classification`, or `regression` to predict a number.
task: classification
split: auto
fractions: [0.6, 0.2]
feature_norm: standardize
metrics: [acc, macro_f1, roc_auc]
