# Fills in the mean over the neighbours that have the value.
_target_: pairnorm_exp.data.impute.neighbor_mean
