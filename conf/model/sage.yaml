# @package _global_
# GraphSAGE with the mean of all neighbours (Hamilton et al., 2017). That paper has no settings for Cora, so these are
# the usual ones for a GCN.
model:
  _target_: pairnorm_exp.nn.geometric.SAGE
  hidden: 64
  dropout: 0.5
  input_dropout: null
  residual: 0
  initial_residual: 0.0
  linear_residual: false
  jumping_knowledge: null
  drop_edge: 0.0
depth: 2
train:
  epochs: 200
  lr: 0.01
# The ranges for `tune`. The widths are those of the GCN.
space:
  model:
    hidden: choice(16,32,64)
