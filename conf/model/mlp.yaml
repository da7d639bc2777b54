# @package _global_
# An MLP that does not read the graph. It shows what the features alone can do.
model:
  _target_: pairnorm_exp.nn.MLP
  hidden: 64
  dropout: 0.6
  input_dropout: null
  residual: 0
  initial_residual: 0.0
  ignores: [graph]
depth: 2
# The ranges for `tune`. The widths are those of the GCN.
space:
  model:
    hidden: choice(16,32,64)
