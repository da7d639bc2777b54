"""Defines a norm and a model of your own. docs/guides/plug-ins.md shows how to run them."""

import torch
from torch import nn


class RowRMS(nn.Module):
    def __init__(self, width: int, scale: float = 1.0) -> None:
        super().__init__()
        self.gain = nn.Parameter(torch.full((width,), scale))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.gain * x * (x.square().mean(1, keepdim=True) + 1e-6).rsqrt()


class SmoothedLinear(nn.Module):
    def __init__(self, features: int, classes: int, depth: int, keep: float = 0.1) -> None:
        super().__init__()
        self.linear = nn.Linear(features, classes)
        self.depth = depth
        self.keep = keep

    def forward(self, x: torch.Tensor, graph) -> torch.Tensor:
        h = start = self.linear(x)
        for _ in range(self.depth):
            h = self.keep * start + (1 - self.keep) * graph.propagate(h)
        return h
