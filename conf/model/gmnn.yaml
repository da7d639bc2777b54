# @package _global_
# Two GCNs of `depth` layers that are trained in turn by variational EM (Qu et al., 2019). `train.epochs` counts the
# steps of each phase.
model:
  _target_: pairnorm_exp.train.methods.gmnn.GMNN
  hidden: 16
  dropout: 0.5
  # The number of rounds of EM.
  rounds: 1
  # The temperature at which labels are sampled.
  temperature: 0.1
depth: 2
adjacency: sym
train:
  epochs: 100
  lr: 0.05
# The ranges for `tune`. The widths are those of the GCN.
space:
  model:
    hidden: choice(16,32,64)
