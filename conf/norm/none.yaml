# No normalization.
_target_: pairnorm_exp.nn.NoNorm
ignores: [scale]
