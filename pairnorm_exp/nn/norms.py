"""Normalizations without parameters. Each maps x: (nodes, width) to the same shape.

A class opts in to fast paths with attributes, which subclasses do not inherit (see `declared`):

- `stateless`: the same function in training and evaluation, so SGC may propagate once.
- `linear`: x or its centred form times one number, so SGC may project before it propagates.
- `fused`: which norm of `kernels.pointwise` it equals.
"""

from typing import Any

from torch import Tensor, nn

from ..kernels import NO_NORM, ROW_FACTOR, SHARED_FACTOR
from ..plan.values import NotNegative, Positive


def declared(module: object, attribute: str, default: Any = None) -> Any:
    """Returns a promise that the module's own class makes. A subclass may have changed what it was about."""
    return vars(type(module)).get(attribute, default)


class NoNorm(nn.Module):
    stateless, linear, fused = True, "identity", NO_NORM

    def forward(self, x: Tensor) -> Tensor:
        return x


class _Scaled(nn.Module):
    def __init__(self, scale: float = 1.0, eps: NotNegative = 1e-6) -> None:
        super().__init__()
        self.scale, self.eps = scale, eps

    def extra_repr(self) -> str:
        return f"scale={self.scale}"


class PairNorm(_Scaled):
    """s · c_i / √(ε + mean_j ‖c_j‖²) with c_i = x_i − mean_j x_j (Zhao and Akoglu, ICLR 2020).

    Fixes the total pairwise squared distance at 2n²s². Apply it after a graph convolution.

    Args:
        scale: s, the root mean square length of the output rows.
        eps: ε, which keeps the output finite when all rows are equal.
    """

    stateless, linear, fused = True, "centred", SHARED_FACTOR

    def forward(self, x: Tensor) -> Tensor:
        centred = x - x.mean(0)
        return centred * (self.scale / (self.eps + centred.square().sum(1).mean()).sqrt())


class PairNormSI(_Scaled):
    """s · c_i / √(ε + ‖c_i‖²): each row is scaled individually. The paper's choice for GCN and GAT."""

    stateless, fused = True, ROW_FACTOR

    def forward(self, x: Tensor) -> Tensor:
        centred = x - x.mean(0)
        return centred * (self.scale / (self.eps + centred.square().sum(1, keepdim=True)).sqrt())


class PairNormSCS(_Scaled):
    """s · x_i / √(ε + ‖x_i‖²) − mean_j x_j: scale and centre simultaneously, from the authors' code."""

    stateless = True

    def forward(self, x: Tensor) -> Tensor:
        return x * (self.scale / (self.eps + x.square().sum(1, keepdim=True)).sqrt()) - x.mean(0)


class NodeNorm(nn.Module):
    """x_i / σ_i^(1/power), with σ_i the standard deviation of row i (Zhou et al., CIKM 2021)."""

    stateless = True

    def __init__(self, *, power: Positive = 1.0, eps: NotNegative = 1e-5) -> None:
        super().__init__()
        self.power, self.eps = power, eps

    def forward(self, x: Tensor) -> Tensor:
        variance = (x - x.mean(1, keepdim=True)).square().mean(1, keepdim=True)
        return x * (variance + self.eps).pow(-0.5 / self.power)
