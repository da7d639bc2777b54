# Fills in 0, and adds a column for each feature that says where it is missing.
_target_: pairnorm_exp.data.impute.zero_and_mask
