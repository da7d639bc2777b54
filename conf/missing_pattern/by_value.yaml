_target_: pairnorm_exp.data.missing.by_value
ratio: 10.0  # how much likelier a column's largest value is to be hidden than its smallest
