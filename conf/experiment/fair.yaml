# @package _global_
# pairnorm experiment=fair
# Remedies for oversmoothing and their rivals, all tuned with one budget on five splits.
# It takes about six hours of CPU time.
defaults:
  - override /protocol: fair
tune: 12
depth: [2, 4, 8, 16, 32]
train:
  epochs: 1500
  patience: 200  # a deep model may take long to start learning
report:
  title: Remedies for oversmoothing, tuned alike
  baseline: gcn
hydra:
  sweeper:
    params:
      dataset: cora,citeseer,chameleon_filtered
      missing_rate: 0,1
      method: >-
        label_propagation, sgc, sgc_pairnorm, gcn, gcn_pairnorm, gcn_residual, gcn_residual_pairnorm, gcn_dgn, gcn_fp,
        appnp, gcnii, dagnn, gprgnn, g2
