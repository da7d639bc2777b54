# Diffuses the known values over the graph (Rossi et al., 2022).
_target_: pairnorm_exp.data.diffusion.feature_propagation
# The number of diffusion steps.
steps: 40
