# ContraNorm (Guo et al., 2023). Its time grows with the square of the nodes.
_target_: pairnorm_exp.nn.learned.ContraNorm
# The ranges for `tune`. These are the scales of its paper.
space:
  norm:
    scale: choice(0.2,0.5,0.8,1.0)
