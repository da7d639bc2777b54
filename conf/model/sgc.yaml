# SGC, as in the PairNorm paper. `depth` counts its propagation steps.
defaults:
  - override /norm@_global_.norm: pairnorm
_target_: pairnorm_exp.nn.SGC
dropout: 0.6
# With `features`, SGC propagates and normalizes the features, and its linear layer comes last. With `logits`, that
# layer comes first. The default is `logits` for `norm=dgn`, and otherwise `features`.
norm_on: ${oc.select:norm.in_sgc,features}
# The scales that `experiment=missing` tries for this model.
scale_grid: [0.1, 1, 10, 50, 100]
