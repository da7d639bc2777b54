# Guo et al., 2023.
_target_: pairnorm_exp.nn.learned.ContraNorm
