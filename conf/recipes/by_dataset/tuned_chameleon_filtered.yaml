# @package recipes
# From Luo et al., 2024: github.com/LUOyk1999/tunedGNN.
gcn:  {depth: 5, hidden: 512, dropout: 0.2, norm: none, linear_residual: false, lr: 0.005, weight_decay: 0.001, epochs: 200}
sage: {depth: 4, hidden: 256, dropout: 0.7, norm: batchnorm, linear_residual: true, lr: 0.01, weight_decay: 0.001, epochs: 200}
gat:  {depth: 2, hidden: 256, dropout: 0.7, norm: batchnorm, linear_residual: true, lr: 0.01, weight_decay: 0.001, epochs: 200}
folds: [0, 1, 2]
