# @package _global_
# pairnorm experiment=tuned_pairnorm
# PairNorm in the place of each tuned recipe's own norm, at the recipe's depth and at 16 layers.
defaults:
  - override /protocol: tuned
depth: ["${recipe.depth}", "${recipes.deep}"]
dataset:
  folds: ${recipes.folds}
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
