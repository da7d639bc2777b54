_target_: pairnorm_exp.data.missing.test_only
