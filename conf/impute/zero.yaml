# Fills in 0, as the PairNorm paper does.
_target_: pairnorm_exp.data.impute.zero
