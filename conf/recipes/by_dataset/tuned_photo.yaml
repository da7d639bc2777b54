# @package recipes
# From Luo et al., 2024: github.com/LUOyk1999/tunedGNN.
gcn:  {depth: 6, hidden: 256, dropout: 0.5, norm: layernorm, linear_residual: true, lr: 0.001, weight_decay: 5.0e-5, epochs: 1000}
sage: {depth: 6, hidden: 64, dropout: 0.2, norm: layernorm, linear_residual: true, lr: 0.001, weight_decay: 5.0e-5, epochs: 1000}
gat:  {depth: 3, hidden: 64, dropout: 0.5, norm: layernorm, linear_residual: true, lr: 0.001, weight_decay: 5.0e-5, epochs: 1000}
usual: sage  # it is a quarter as wide as the GCN
