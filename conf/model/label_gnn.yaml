# @package _global_
# A residual GNN that reads labels.
model:
  _target_: pairnorm_exp.train.methods.label_gnn.LabelGNN
  hidden: 32
  dropout: 0.2
  label_steps: 8
  symmetric: true
  hide_features: 0.3
  hide_labels: 0.2
  ignores: [norm, impute]
depth: 2
train:
  epochs: 300
  lr: 0.01
  weight_decay: 0.05
  patience: 100
