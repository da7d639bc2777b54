# Divides each row by its standard deviation (Zhou et al., 2021).
_target_: pairnorm_exp.nn.NodeNorm
# The divisor is the standard deviation to the power of 1 / `power`.
power: 1.0
ignores: [scale]
# The ranges for `tune`. These are the roots of its paper.
space:
  norm:
    power: choice(1.0,2.0,3.0)
