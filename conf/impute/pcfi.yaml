# Diffuses the known values, weighted by confidence, and then uses correlated features (Um et al., 2023).
_target_: pairnorm_exp.data.diffusion.pcfi
# The factor by which confidence falls with each step away from a known value.
alpha: 0.9
# The strength of the correction by correlated features.
beta: 1.0
steps: 100
