# Hides each single value with probability p.
_target_: pairnorm_exp.data.missing.entries
# Whether the train nodes keep all their values.
spare_train: true
