# PairNorm-SI centres the rows, and scales each one by itself.
_target_: pairnorm_exp.nn.PairNormSI
# The ranges for `tune`. These are the scales of the PairNorm paper.
space:
  norm:
    scale: choice(0.1,1,10,50,100)
