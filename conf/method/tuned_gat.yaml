# @package _global_
# The recipe of Luo et al., 2024, for the dataset. See docs/reference/methods.md#tuned-baselines.
defaults:
  - override /recipes: tuned
  - override /model: tuned_gat
  - override /norm: recipe
recipe: ${recipes.gat}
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
