# @package _global_
# `method=tuned`, with PairNorm in the place of the recipe's own norm. Its scale is 1 or the square root of the width.
defaults:
  - tuned
  - override /norm: pairnorm
norm:
  # At the second scale, the entries of a row are about 1 in size, as they are after LayerNorm or BatchNorm.
  scale: [1, "${pairnorm.sqrt:${model.hidden}}"]
