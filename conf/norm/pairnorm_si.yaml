# PairNorm-SI centres the rows, and scales each one by itself.
_target_: pairnorm_exp.nn.PairNormSI
