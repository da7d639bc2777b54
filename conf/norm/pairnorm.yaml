# PairNorm centres the rows, and gives them a root mean square length of `norm.scale`.
_target_: pairnorm_exp.nn.PairNorm
