# @package _global_
seed: 0  # on each of the ten splits
