# @package _global_
# pairnorm experiment=leaderboard dataset=citeseer
# Ten methods at three missing rates. Each has four depths to choose from.
defaults:
  - override /dataset: cora
seed: [0, 1, 2]
report:
  title: Leaderboard
  layout: leaderboard
hydra:
  sweeper:
    params:
      missing_rate: 0,0.8,1
      method: >-
        sgc, sgc_pairnorm, sgc_fp, sgc_pairnorm_fp, sgc_pairnorm_pcfi, gcn, gcn_pairnorm_si, mlp,
        label_propagation, appnp
