# @package recipes
# From Luo et al., 2024: github.com/LUOyk1999/tunedGNN.
gcn:  {depth: 3, hidden: 512, dropout: 0.7, norm: none, linear_residual: false, lr: 0.001, weight_decay: 5.0e-4, epochs: 500}
sage: {depth: 3, hidden: 256, dropout: 0.7, norm: none, linear_residual: false, lr: 0.001, weight_decay: 5.0e-4, epochs: 500}
gat:  {depth: 3, hidden: 512, dropout: 0.2, norm: none, linear_residual: true, lr: 0.001, weight_decay: 5.0e-4, epochs: 500}
