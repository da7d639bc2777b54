# @package _global_
# pairnorm experiment=leaderboard_full dataset=citeseer
# Every method but the tuned baselines, which have a preset of their own. The methods that were made for `auto`
# and for imputation have one depth, and the others four.
defaults:
  - override /dataset: cora
seed: [0, 1, 2]
report:
  title: Full leaderboard
  layout: leaderboard
hydra:
  sweeper:
    params:
      missing_rate: 0,0.8,1
      method: glob(*,exclude=tuned*)
