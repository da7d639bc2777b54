"""Normalizations without parameters. Each maps x: (nodes, width) to the same shape and type.

`stateless`, `linear` and `fused` let fast paths stand in for a norm; `promises.py` explains them. `kept_tensors` bounds
how many tensors of x's size autograd keeps for one call.
"""

import torch
from torch import Tensor, nn

from ..kernels import NO_NORM, ROW_FACTOR, SHARED_FACTOR
from ..plan.values import NotNegative, Positive


def at_least_float32(x: Tensor) -> Tensor:
    """Returns x in float32 if it has half precision. A sum of squares would overflow float16, which ends at 65,504."""
    return x.to(torch.promote_types(x.dtype, torch.float32))


class NoNorm(nn.Module):
    """Returns its input unchanged."""

    stateless = True
    linear = "identity"
    fused = NO_NORM
    kept_tensors = 0

    def forward(self, x: Tensor) -> Tensor:
        return x


class _ScaledNorm(nn.Module):
    def __init__(self, scale: float = 1.0, eps: NotNegative = 1e-6) -> None:
        super().__init__()
        self.scale = scale
        self.eps = eps

    def extra_repr(self) -> str:
        return f"scale={self.scale}"


class PairNorm(_ScaledNorm):
    """Computes s · c_i / √(ε + mean_j ‖c_j‖²) with c_i = x_i − mean_j x_j (Zhao and Akoglu, ICLR 2020).

    This fixes the total pairwise squared distance at 2n²s². Apply it after a graph convolution.

    Args:
        scale: s, the root mean square length of the output rows.
        eps: ε, which keeps the output finite when all rows are equal.
    """

    stateless = True
    linear = "centred"
    fused = SHARED_FACTOR
    kept_tensors = 1

    def forward(self, x: Tensor) -> Tensor:
        h = at_least_float32(x)
        centred = h - h.mean(0)
        return (centred * (self.scale / (self.eps + centred.square().sum(1).mean()).sqrt())).to(x.dtype)


class PairNormSI(_ScaledNorm):
    """Computes s · c_i / √(ε + ‖c_i‖²), which scales each row on its own. The paper chose it for GCN and GAT."""

    stateless = True
    fused = ROW_FACTOR
    kept_tensors = 1

    def forward(self, x: Tensor) -> Tensor:
        h = at_least_float32(x)
        centred = h - h.mean(0)
        return (centred * (self.scale / (self.eps + centred.square().sum(1, keepdim=True)).sqrt())).to(x.dtype)


class PairNormSCS(_ScaledNorm):
    """Computes s · x_i / √(ε + ‖x_i‖²) − mean_j x_j, which scales and centres at once, as in the authors' code."""

    stateless = True

    def forward(self, x: Tensor) -> Tensor:
        h = at_least_float32(x)
        return (h * (self.scale / (self.eps + h.square().sum(1, keepdim=True)).sqrt()) - h.mean(0)).to(x.dtype)


class NodeNorm(nn.Module):
    """Computes x_i / σ_i^(1/power), with σ_i the standard deviation of row i (Zhou et al., CIKM 2021)."""

    stateless = True

    def __init__(self, *, power: Positive = 1.0, eps: NotNegative = 1e-5) -> None:
        super().__init__()
        self.power = power
        self.eps = eps

    def forward(self, x: Tensor) -> Tensor:
        h = at_least_float32(x)
        variance = (h - h.mean(1, keepdim=True)).square().mean(1, keepdim=True)
        return (h * (variance + self.eps).pow(-0.5 / self.power)).to(x.dtype)
