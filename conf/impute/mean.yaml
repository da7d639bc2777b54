# Fills in the mean over all nodes that have the value.
_target_: pairnorm_exp.data.impute.mean
