# @package _global_
# The GCN of three layers. Missing values become 0, and extra columns mark which were missing.
defaults:
  - gcn3
  - override /impute: zero_and_mask
