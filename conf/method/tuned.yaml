# @package _global_
# The tuned baseline that is usual for the dataset: tuned_gcn, or on Photo tuned_sage.
defaults:
  - override /recipes: tuned
  - override /model: recipe
  - override /norm: recipe
recipe: ${recipes.${recipes.usual}}
depth: ${recipe.depth}
adjacency: sym
model:
  hidden: ${recipe.hidden}
  dropout: ${recipe.dropout}
  linear_residual: ${recipe.linear_residual}
train:
  epochs: ${recipe.epochs}
  lr: ${recipe.lr}
  weight_decay: ${recipe.weight_decay}
