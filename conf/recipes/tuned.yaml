# @package recipes
# For a dataset without a file in by_dataset/. These are typical values of those files, and were not tuned.
gcn:  {depth: 3, hidden: 256, dropout: 0.5, norm: layernorm, linear_residual: true, lr: 0.001, weight_decay: 5.0e-4, epochs: 500}
sage: {depth: 3, hidden: 256, dropout: 0.5, norm: layernorm, linear_residual: true, lr: 0.001, weight_decay: 5.0e-4, epochs: 500}
gat:  {depth: 3, hidden: 256, dropout: 0.5, norm: layernorm, linear_residual: true, lr: 0.001, weight_decay: 5.0e-4, epochs: 500}
# These are ours, and not the paper's.
usual: gcn  # the recipe of method=tuned
usual_model: tuned_${recipes.usual}
deep: 16  # the second depth of experiment=tuned_pairnorm
folds: null  # the splits that it uses, of a dataset that has several
