# Differentiable group normalization (Zhou et al., 2020).
_target_: torch_geometric.nn.DiffGroupNorm
groups: 10
lamda: 0.01
in_sgc: logits  # as in its authors' code; read by model=sgc
ignores: [scale]
