# @package _global_
# pairnorm experiment=depths
# Nine methods by depth, on Cora's public split. Each has its own settings, but no early stopping.
defaults:
  - override /dataset: cora
dataset:
  split: public
depth: [2, 16, 32]
seed: [0, 1, 2]
train:
  patience: null  # a deep model may take hundreds of epochs to start learning
report:
  title: Methods by depth
  columns: depth
hydra:
  sweeper:
    params:
      method: sgc, sgc_pairnorm, sgc_dgn, gcn, gcn_pairnorm, gcn_pairnorm_si, gcn_jk, gcnii, appnp
