# pairnorm dataset._target_=torch_geometric.datasets.WebKB +dataset.root=data +dataset.name=Texas
# A torch_geometric dataset, or a `Data` object that is passed to `run()`.
_target_: ???
# With `regression`, y holds a number to predict for each node. Otherwise it holds classes.
task: null
split: auto
fractions: [0.6, 0.2]
feature_norm: none
metrics: [acc, macro_f1, roc_auc]
