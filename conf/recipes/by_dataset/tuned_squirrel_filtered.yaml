# @package recipes
# From Luo et al., 2024: github.com/LUOyk1999/tunedGNN.
gcn:  {depth: 4, hidden: 256, dropout: 0.7, norm: batchnorm, linear_residual: true, lr: 0.01, weight_decay: 5.0e-4, epochs: 500}
sage: {depth: 3, hidden: 256, dropout: 0.7, norm: batchnorm, linear_residual: true, lr: 0.01, weight_decay: 5.0e-4, epochs: 500}
gat:  {depth: 7, hidden: 512, dropout: 0.5, norm: batchnorm, linear_residual: true, lr: 0.005, weight_decay: 5.0e-4, epochs: 500}
folds: [0, 1, 2]
