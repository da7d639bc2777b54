# Every key, with its default. docs/configuration.md explains them.
defaults:
  - _self_
  - dataset: synthetic
  - model: sgc
  - norm: pairnorm
  - impute: zero
  - missing_pattern: outside_train
  # A method may choose recipes, and an experiment a protocol. Each then has a further file for some datasets.
  # Those entries have to be here, since Hydra resolves ${dataset} in a file's name only in this top-level list.
  - recipes: null
  - optional recipes/by_dataset: ${recipes}_${dataset}
  - protocol: null
  - optional protocol/by_dataset: ${protocol}_${dataset}
  - method: null
  - experiment: null
  - override hydra/hydra_logging: none
  - override hydra/job_logging: none

depth: [1, 2, 4, 8, 16, 32]
seed: 0
missing_rate: 0.0
adjacency: row
select_by: val_acc
select_over: [depth, norm.scale]

dataset:
  split: paper
  split_seed: 0
  fractions: [0.03, 0.1]
  folds: null
  labels_per_class: null
  inductive: false
  largest_component: false
  feature_norm: row_sum
  metrics: [acc]

norm:
  scale: 1.0

train:
  epochs: 1500
  lr: 0.005
  weight_decay: 5.0e-4
  patience: null
  label_smoothing: 0.0
  class_weight: null
  clip_norm: null
  batch_nodes: null
  sample_nodes: null
  loss:
    _target_: null
  penalty:
    _target_: null
  optimizer:
    _target_: null
  schedule:
    _target_: null

device: auto
threads: null
memory_gb: null
data_root: null
store: outputs/store
measure: false
diagnose: false
ensemble: false
portfolios: {}
predict: false
save: false
refit: false
explain: false
dry_run: false

logger:
  _target_: null

report:
  title: null
  layout: table
  figures: true
  columns: null
  baseline: null
  percent: false
  show_depth: true
  names: {}
  x: null
  y: null

hydra:
  job:
    name: pairnorm
    chdir: false
  run:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}
  sweep:
    dir: ${hydra.run.dir}
