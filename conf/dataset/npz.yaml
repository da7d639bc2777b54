# pairnorm dataset=npz dataset.path=graph.npz
# A graph in an .npz file. See docs/reference/data-formats.md#npz.
_target_: pairnorm_exp.data.npz.read_npz
path: ???
split: auto
fractions: [0.6, 0.2]
feature_norm: none
metrics: [acc, macro_f1, roc_auc]
