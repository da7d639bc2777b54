# @package recipes
# From Luo et al., 2024: github.com/LUOyk1999/tunedGNN.
gcn:  {depth: 12, hidden: 64, dropout: 0.2, norm: batchnorm, linear_residual: true, lr: 0.01, weight_decay: 0, epochs: 2000}
sage: {depth: 15, hidden: 64, dropout: 0.2, norm: batchnorm, linear_residual: true, lr: 0.01, weight_decay: 0, epochs: 2000}
gat:  {depth: 15, hidden: 64, dropout: 0.2, norm: batchnorm, linear_residual: true, lr: 0.01, weight_decay: 0, epochs: 2000}
deep: ${recipe.depth}  # these recipes are deep already
folds: [0, 1, 2]
