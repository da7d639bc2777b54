# @package recipes
# From Luo et al., 2024: github.com/LUOyk1999/tunedGNN.
gcn:  {depth: 3, hidden: 512, dropout: 0.5, norm: layernorm, linear_residual: false, lr: 0.001, weight_decay: 5.0e-5, epochs: 1000}
sage: {depth: 4, hidden: 64, dropout: 0.3, norm: layernorm, linear_residual: false, lr: 0.001, weight_decay: 5.0e-5, epochs: 1000}
gat:  {depth: 2, hidden: 64, dropout: 0.5, norm: layernorm, linear_residual: false, lr: 0.001, weight_decay: 5.0e-5, epochs: 1000}
