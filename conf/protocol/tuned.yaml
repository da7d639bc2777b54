# @package _global_
# The repeats of Luo et al., 2024. The files in by_dataset/ add their splits and features.
seed: [0, 1, 2]
