# @package _global_
# pairnorm --config-dir conf experiment=study
# Does a new norm with a penalty help a tuned GCN? The two baselines are the tuned GCN, and that with PairNorm.
# All three have the published architecture, and get the same number of candidates for their settings.
defaults:
  - tuned
  - _self_
tune: 8
depth: [3, 8]
model:
  hidden: 64  # the recipe has 512, which takes far longer
space:
  model:
    hidden: null  # without this, the model's space would draw the width in the place of the 64 above
dataset:
  metrics: [acc, my_metrics.worst_class]
report:
  title: A new norm in a tuned GCN
  baseline: tuned_gcn
hydra:
  sweeper:
    params:
      method: tuned_gcn,with_pairnorm,ours
      missing_rate: 0,1
