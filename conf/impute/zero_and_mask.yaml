_target_: pairnorm_exp.data.impute.zero_and_mask
