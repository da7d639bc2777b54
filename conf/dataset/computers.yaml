# Computer products that are bought together on Amazon (McAuley et al., 2015; Shchur et al., 2018).
_target_: pairnorm_exp.data.public.word_counts
name: Computers
url: https://raw.githubusercontent.com/shchur/gnn-benchmark/99356931fd6158a05de41632669d5ab69e6e105e/data/npz
split: per_class
feature_norm: none  # on row_sum, plain SGC underfits, and has a lower validation score
