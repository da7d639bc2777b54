# Subtracts each column's mean (Yang et al., 2020).
_target_: pairnorm_exp.nn.geometric.MeanNorm
ignores: [scale]
