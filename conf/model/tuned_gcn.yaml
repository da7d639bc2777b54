# The GCN of Luo et al., 2024. `method=tuned_gcn` adds the settings that they chose for each dataset.
_target_: pairnorm_exp.nn.tuned.TunedGCN
hidden: 256
dropout: 0.5
input_dropout: 0.0
linear_residual: true
conv:
  _target_: null
# The ranges for `tune`. These are the widths of Luo et al. (2024).
space:
  model:
    hidden: choice(64,256,512)
    linear_residual: choice(true,false)
