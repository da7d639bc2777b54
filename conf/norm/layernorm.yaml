# torch_geometric's LayerNorm.
_target_: torch_geometric.nn.LayerNorm
# `node` normalizes each row, and `graph` the whole matrix.
mode: node
ignores: [scale]
