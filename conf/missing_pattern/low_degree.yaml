# Does what `outside_train` does, but takes the nodes with the fewest links first.
_target_: pairnorm_exp.data.missing.low_degree
