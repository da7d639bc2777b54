_target_: pairnorm_exp.data.missing.by_class
ratio: 10.0  # how much likelier a node of the last class is to be hidden than one of the first
