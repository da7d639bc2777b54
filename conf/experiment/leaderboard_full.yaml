# @package _global_
# pairnorm experiment=leaderboard_full dataset=citeseer
# Each method (conf/method/) gets four trials per seed and rate. The tuned baselines have a preset of their own.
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
