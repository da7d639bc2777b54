_target_: pairnorm_exp.nn.SGC
dropout: 0.6
norm_on: ${oc.select:norm.in_sgc,features}
scale_grid: [0.1, 1, 10, 50, 100]  # what the paper's presets try for norm.scale
