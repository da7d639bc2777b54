# @package recipes
# From Luo et al., 2024: github.com/LUOyk1999/tunedGNN.
gcn:  {depth: 2, hidden: 512, dropout: 0.3, norm: layernorm, linear_residual: true, lr: 0.001, weight_decay: 5.0e-4, epochs: 1500}
sage: {depth: 2, hidden: 512, dropout: 0.5, norm: layernorm, linear_residual: true, lr: 0.001, weight_decay: 5.0e-4, epochs: 1500}
gat:  {depth: 1, hidden: 256, dropout: 0.3, norm: layernorm, linear_residual: true, lr: 0.001, weight_decay: 5.0e-4, epochs: 1500}
