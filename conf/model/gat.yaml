# A GAT, as in the PairNorm paper.
defaults:
  - override /norm@_global_.norm: pairnorm
_target_: pairnorm_exp.nn.GAT
# The number of attention heads. They share the width `model.hidden`.
heads: 1
# The dropout rate of the attention weights.
attention_dropout: 0.6
hidden: 64
dropout: 0.6
input_dropout: null
residual: 0
initial_residual: 0.0
linear_residual: false
jumping_knowledge: null
drop_edge: 0.0
conv:
  _target_: null
# The ranges for `tune`. The widths are those of the GCN, and the attention's dropout has the range of the other.
space:
  model:
    hidden: choice(16,32,64)
    attention_dropout: interval(0,0.8)
