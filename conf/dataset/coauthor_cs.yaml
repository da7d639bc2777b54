# Has no public split: split=paper draws one fixed 3 / 10 / 87 % split.
_target_: pairnorm_exp.data.public.coauthor_cs
url: https://raw.githubusercontent.com/shchur/gnn-benchmark/99356931fd6158a05de41632669d5ab69e6e105e/data/npz
feature_norm: none  # on row_sum, plain SGC underfits the unbalanced train classes
