# A GCN, as in the PairNorm paper.
defaults:
  - override /norm@_global_.norm: pairnorm
_target_: pairnorm_exp.nn.GCN
# The width of the hidden layers.
hidden: 64
# The dropout rate.
dropout: 0.6
# The dropout rate of the features. `null` means that of `model.dropout`.
input_dropout: null
# Adds a residual connection every so many hidden layers. 0 adds none.
residual: 0
# The share of the first hidden layer's output in the output of each later one.
initial_residual: 0.0
# Whether every convolution adds a linear map of its input, the first and the last too.
linear_residual: false
# How the layers' outputs are combined for the last layer: `cat`, `max` or `lstm`.
jumping_knowledge: null
# The share of edges that DropEdge removes in each epoch.
drop_edge: 0.0
conv:
  # A convolution to use in place of the built-in one. See docs/guides/plug-ins.md.
  _target_: null
# The ranges for `tune`. The widths of the papers on GCN and on PairNorm.
space:
  model:
    hidden: choice(16,32,64)
