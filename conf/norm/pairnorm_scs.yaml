# PairNorm-SCS scales each row, and subtracts the mean of the unscaled rows.
_target_: pairnorm_exp.nn.PairNormSCS
