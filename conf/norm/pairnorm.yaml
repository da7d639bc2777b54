# PairNorm centres the rows, and gives them a root mean square length of `norm.scale`.
_target_: pairnorm_exp.nn.PairNorm
# The ranges for `tune`. These are the scales of the PairNorm paper.
space:
  norm:
    scale: choice(0.1,1,10,50,100)
