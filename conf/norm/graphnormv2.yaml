# GraphNormv2 (Scholkemper et al., 2025).
_target_: pairnorm_exp.nn.learned.GraphNormv2
# The number of the adjacency's leading eigenvectors that it centres on.
eigenvectors: 8
ignores: [scale]
