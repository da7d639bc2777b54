# Computer scientists and their co-authors. It has no public split, so `paper` draws a fixed one of 3, 10 and 87 %.
_target_: pairnorm_exp.data.public.coauthor_cs
url: https://raw.githubusercontent.com/shchur/gnn-benchmark/99356931fd6158a05de41632669d5ab69e6e105e/data/npz
feature_norm: none  # on row_sum, plain SGC underfits the unbalanced train classes
