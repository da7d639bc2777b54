# @package _global_
# The words of a Wikipedia article. It comes with the ten splits of Platonov et al., 2023.
dataset:
  _target_: pairnorm_exp.data.public.heterophilous
  name: roman_empire
  url: https://raw.githubusercontent.com/yandex-research/heterophilous-graphs/a431395582e929d88271309716bea4fe24ce6318/data
  split: public
  fractions: [0.5, 0.25]
  feature_norm: none
