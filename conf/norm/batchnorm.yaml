# torch_geometric's BatchNorm.
_target_: torch_geometric.nn.BatchNorm
ignores: [scale]
