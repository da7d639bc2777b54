# Diffuses as PCFI does. In the columns that come out flattest, it plants one random value and diffuses that too (Um et
# al., 2025). Those columns describe this one graph, so no model can be saved.
_target_: pairnorm_exp.data.diffusion.fisf
# The factor by which confidence falls with each step away from a known value.
alpha: 0.9
# The factor by which the weight of a planted value falls with each step away from it.
beta: 0.9
# The share of columns that get a planted value.
gamma: 0.7
steps: 100
