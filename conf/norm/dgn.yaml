# Differentiable group normalization (Zhou et al., 2020), in torch_geometric's form.
_target_: torch_geometric.nn.DiffGroupNorm
# The number of groups.
groups: 10
# The weight of the normalized groups beside the input.
lamda: 0.01
in_sgc: logits  # as in its authors' code; read by model=sgc
ignores: [scale]
# The ranges for `tune`. These span the values of its paper.
space:
  norm:
    groups: choice(5,10)
    lamda: tag(log,interval(0.0005,0.1))
