# Every key, with its default. scripts/rebuild-docs makes docs/reference/keys.md from the comments in this folder.
defaults:
  - _self_
  - dataset: synthetic
  # The files of sgc, gcn and gat change this to pairnorm. Hydra lets them only because they come later in the list.
  - norm: none
  - model: sgc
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

## What is swept and chosen

# The depths to try, in layers or propagation steps. The limit is 10,000, and SGC may have 0.
depth: [1, 2, 4, 8, 16, 32]
# The seed of the missing mask, the first weights and dropout. The results of a list of seeds are averaged.
seed: 0
# The share of nodes whose features are hidden, from 0 to 1. By default, that is a share of the nodes outside the train
# set. `missing_pattern` changes this.
missing_rate: 0.0
# How the adjacency matrix is normalized: `row` or `sym`.
adjacency: row
# The validation score that chooses the epoch and the keys of `select_over`. It may be `val_acc`, `val_loss`,
# `val_macro_f1`, `val_roc_auc`, `val_ap`, or a metric of your own. `auto` means ROC-AUC for two classes, and otherwise
# accuracy. A regression has `val_r2`, `val_mae`, `val_rmse` and `val_loss`.
select_by: val_acc
# The swept keys whose values validation chooses. Any other swept key gets a row or a column for each value.
# A key that defines the task, such as `missing_rate`, is refused here.
select_over: [depth, norm.scale]
# The number of candidates that each cell of the table gets, drawn from its method's search space. See
# docs/guides/search.md.
tune: null
# Ranges for `tune` that add to those of the model and the norm, or replace them. They are nested as the config is.
space: {}
# The ranges that every method with these keys gets.
shared_space:
  train:
    # The learning rates to draw from.
    lr: tag(log,interval(0.001,0.05))
    # The weight decays to draw from.
    weight_decay: tag(log,interval(1e-6,0.01))
  model:
    # The dropout rates to draw from.
    dropout: interval(0,0.8)

norm:
  # PairNorm's scale s, or a list of scales to try. A norm that has no scale is trained only once.
  scale: 1.0

## The split and the features

dataset:
  # How the nodes are divided for training, validation and testing. See docs/reference/protocol.md#splits.
  split: paper
  # The seed of a split that is drawn at random. The results of a list of split seeds are averaged.
  split_seed: 0
  # The shares of train and of validation nodes, for the splits `random`, `stratified` and `time`.
  fractions: [0.03, 0.1]
  # Which of a dataset's own splits to use, counted from 0. By default all are used. In a sweep over datasets, one that
  # has a single split uses that.
  folds: null
  # The number of train nodes for each class. See docs/guides/evaluation.md#few-labels.
  labels_per_class: null
  # Whether to train on the graph without the test nodes. See docs/guides/evaluation.md#inductive-tests.
  inductive: false
  # Whether to keep only the largest connected component. The split is drawn afterwards.
  largest_component: false
  # How the features are scaled: `row_sum`, `standardize` or `none`. `row_sum` refuses negative features.
  feature_norm: row_sum
  # The scores to show: `acc`, `macro_f1`, `roc_auc`, `ap` (average precision), or your own as `module.name`.
  metrics: [acc]

## Training

train:
  # The most epochs that a trial trains for. `experiment=untrained` has 0.
  epochs: 1500
  # Adam's learning rate.
  lr: 0.005
  # Adam's weight decay, on all parameters.
  weight_decay: 5.0e-4
  # Early stopping: a trial ends after so many epochs without a better validation score.
  patience: null
  # The share of each train label that is spread over all classes. Methods that train themselves refuse it.
  label_smoothing: 0.0
  # With `balanced`, every class weighs the same in the loss.
  class_weight: null
  # Before each step, the gradients are scaled down to at most this joint length.
  clip_norm: null
  # Trains on sampled subgraphs of about so many nodes. See docs/guides/large-graphs.md#train-in-batches.
  batch_nodes: null
  # Learns from a sample of so many train nodes. See docs/guides/large-graphs.md#train-on-a-sample-of-the-labels.
  sample_nodes: null
  loss:
    # A loss to use in place of the cross-entropy. See docs/guides/training.md.
    _target_: null
  penalty:
    # A function or class whose result is added to the loss.
    _target_: null
  optimizer:
    # An optimizer to use in place of Adam.
    _target_: null
  schedule:
    # A learning rate schedule.
    _target_: null

## The machine

# `cpu`, `cuda` or `auto`, which uses a GPU only for the trials that no fast path takes and that fit its memory.
# `CUDA_VISIBLE_DEVICES` picks one of several GPUs. See docs/reference/resources.md#gpus.
device: auto
# The number of cores to use. By default all are used, up to `OMP_NUM_THREADS`. A launcher's workers share them.
threads: null
# The memory limit in GiB, for the process or for each of a launcher's workers. A job that would need more is refused.
# See docs/reference/resources.md#memory.
memory_gb: null
# Where datasets are downloaded to. By default it is the user's cache, which on Linux is `~/.cache/pairnorm-exp`.
# A torch_geometric folder works too, even if it is read-only.
data_root: null
# The folder that caches finished trials. `null` turns the cache off. See docs/guides/long-sweeps.md.
store: outputs/store

## What a run adds to its table

# Whether to add the losses and the measures of oversmoothing. See docs/reference/protocol.md#measures.
measure: false
# Whether to record learning curves, and each layer's gradient and measures. See docs/guides/diagnosis.md.
diagnose: false
# Whether to add a row for the ensemble of all rows. See docs/reference/predictions.md#the-ensemble.
ensemble: false
# Further ensembles of some of the swept methods, beside `ensemble=true`. `'+portfolios={both:[sgc,gcn]}'` adds the
# row `both`, if the sweep has those two methods.
portfolios: {}
# Whether to save the chosen model, and write its predictions to predictions.csv and predictions.parquet.
predict: false
# Whether to save the chosen model, without writing predictions.
save: false
# Whether to train the chosen model again on every labelled node, and save that one.
# See docs/guides/new-rows.md#train-on-all-the-labels.
refit: false
# Whether to do what `predict` does, and add each prediction's reasons. See docs/guides/trust.md#reasons.
explain: false
# Whether only to show how your tables were read, and to time a few epochs. Nothing is written.
dry_run: false

logger:
  # A class that is told of each finished trial. See docs/guides/training.md#log-to-tensorboard.
  _target_: null

## The report

report:
  # The title of the tables and figures.
  title: null
  # `table`, or `leaderboard` to rank the methods by validation and show their times.
  layout: table
  # Whether to draw figures.
  figures: true
  # The swept key that gets a column for each value. By default that is the dataset if there are several, and otherwise
  # the missing rate. See docs/guides/paper.md.
  columns: null
  # The row that every other row is compared with, in a paired test.
  baseline: null
  # A CSV file of someone else's scores, to set beside ours. See docs/guides/paper.md#check-a-published-table.
  against: null
  # What bold marks: the best mean `test` score, the pick of `validation`, or `none`.
  bold: test
  # The values to keep of some keys, before validation chooses, as in `'report.only.depth=[2,4]'`.
  only: {}
  # The rows to show, in their order. By default, all are shown.
  rows: []
  # The digits after the point. By default, there are three, or one in percent.
  decimals: null
  # Whether tables show scores in percent. CSV files and figures always have fractions.
  percent: false
  # Whether the main table shows the depths that validation chose.
  show_depth: true
  # The names to show for methods and datasets, as in `'report.names.gcn=Plain GCN'`.
  names: {}
  # A swept key to draw the score against.
  x: null
  # A second swept key, which turns the figure of `report.x` into a heat map.
  y: null

## Hydra

hydra:
  job:
    # The name of the log file.
    name: pairnorm
    # Whether plug-ins run in their job's folder. Paths in the config still start from where you typed the command.
    chdir: false
  run:
    # The run folder, for sweeps too. Its full path may not contain `${`.
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}
  sweep:
    # The folder of a sweep, if that is to differ from the folder of a single job.
    dir: ${hydra.run.dir}
