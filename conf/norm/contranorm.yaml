# ContraNorm (Guo et al., 2023). Its time grows with the square of the nodes.
_target_: pairnorm_exp.nn.learned.ContraNorm
