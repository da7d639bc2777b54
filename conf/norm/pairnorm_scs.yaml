# PairNorm-SCS scales each row, and subtracts the mean of the unscaled rows.
_target_: pairnorm_exp.nn.PairNormSCS
# The ranges for `tune`. These are the scales of the PairNorm paper.
space:
  norm:
    scale: choice(0.1,1,10,50,100)
