# Scholkemper et al., 2025.
_target_: pairnorm_exp.nn.learned.GraphNormv2
eigenvectors: 8
ignores: [scale]
