"""A new norm and a penalty for the study in conf/experiment/study.yaml."""

import torch
from torch import nn

from pairnorm_exp.train.penalties import dirichlet_energy


class HalfPairNorm(nn.Module):
    """Centres each column by a learned share of its mean, and then scales all rows by one number, as PairNorm does."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.share = nn.Parameter(torch.full((width,), 0.5))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        centred = x - self.share * x.mean(0)
        return centred * (centred.square().mean() + 1e-6).rsqrt()


def keep_neighbours_apart(graph, layers: list[torch.Tensor], least: float = 0.2) -> torch.Tensor:
    """Penalizes each layer whose Dirichlet energy, divided by its squared length, is below `least`."""
    energies = [dirichlet_energy(graph, [h], weight=1) for h in layers]
    return torch.relu(least - torch.stack(energies)).mean()
