# @package _global_
# pairnorm experiment=tuned_pairnorm
# Does PairNorm still help a tuned model? It takes the place of each recipe's norm, at the recipe's depth and deeper.
defaults:
  - override /protocol: tuned
depth: ["${recipe.depth}", "${recipes.deep}"]
dataset:
  folds: [0, 1, 2]
report:
  title: PairNorm in tuned models
  columns: depth
  baseline: tuned
hydra:
  sweeper:
    params:
      dataset: cora,photo,minesweeper,chameleon_filtered
      missing_rate: 0,1
      method: tuned,tuned_pairnorm
