"""Normalizations without learned weights. Each maps x: (..., nodes, width) to the same shape and type.

Any leading dimensions are samples, each of which is normalized on its own.

`stateless`, `linear` and `fused` let fast paths stand in for a norm; `promises.py` explains them. `kept_tensors` bounds
how many tensors of x's size autograd keeps for one call.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn

from ..kernels import NO_NORM, ROW_FACTOR, SHARED_FACTOR

if TYPE_CHECKING:  # they need pydantic, and importing a norm is to load nothing but torch
    from ..plan.values import Flag, NotNegative, Positive, Share


def at_least_float32(x: Tensor) -> Tensor:
    """Returns x in float32 if it has half precision. A sum of squares would overflow float16, which ends at 65,504."""
    return x.to(torch.promote_types(x.dtype, torch.float32))


def without_autocast(x: Tensor) -> torch.autocast:
    """Keeps autocast from doing the matrix products of a block in half precision."""
    return torch.autocast(x.device.type, enabled=False)


class NoNorm(nn.Module):
    """Returns its input unchanged."""

    stateless = True
    linear = "identity"
    fused = NO_NORM
    kept_tensors = 0

    def forward(self, x: Tensor) -> Tensor:
        return x


NormFactory = Callable[[int], nn.Module]


def no_norm(width: int) -> nn.Module:
    return NoNorm()


def _graph_means(h: Tensor, batch: Tensor | None, batch_size: int | None) -> Tensor:
    """Returns, for each row of h, the mean row of its graph. Without a batch, that is the one mean of all rows."""
    if batch is None:
        return h.mean(-2, keepdim=True)
    if batch_size is None:
        # Reading the largest number would break a compiled graph, and there are no more graphs than nodes.
        batch_size = h.shape[-2] if _is_compiling() or not batch.numel() else int(batch.max()) + 1
    sums = h.new_zeros(list(h.shape[:-2]) + [batch_size, h.shape[-1]]).index_add(-2, batch, h)  # noqa: RUF005
    counts = h.new_zeros(batch_size, 1).index_add(0, batch, h.new_ones(h.shape[-2], 1))
    return (sums / counts.clamp(min=1)).index_select(-2, batch)


def _is_compiling() -> bool:
    return False if torch.jit.is_scripting() else torch.compiler.is_compiling()


class _ScaledNorm(nn.Module):
    """What PairNorm and its variants share: their arguments, and the statistics that they may keep."""

    __constants__ = ("track_running_stats",)
    track_running_stats = False
    running_mean: Tensor
    num_batches_tracked: Tensor

    def __init__(
        self,
        scale: float = 1.0,
        eps: NotNegative = 1e-6,
        track_running_stats: Flag = False,
        momentum: Share = 0.1,
    ) -> None:
        super().__init__()
        self.scale = scale
        self.eps = eps
        self.track_running_stats = track_running_stats
        self.momentum = momentum
        if track_running_stats:
            self.register_buffer("running_mean", torch.zeros(0))  # it gets its width in the first training step
            self.register_buffer("num_batches_tracked", torch.tensor(0))

    def _uses_running_stats(self) -> bool:
        """Says whether the kept statistics stand in for x's own. Before any training step there are none."""
        if self.track_running_stats:
            return not self.training and self.running_mean.numel() > 0
        else:  # TorchScript leaves out the other branch only in this form
            return False

    def _mean(self, h: Tensor, batch: Tensor | None, batch_size: int | None) -> Tensor:
        """Returns the mean to subtract from each row. In training, it also updates the running mean."""
        if self.track_running_stats:
            if self._uses_running_stats():
                return self.running_mean.to(h.dtype)
            if self.training and h.numel() > 0:
                if self.running_mean.numel() == 0:
                    self.running_mean = h.new_zeros(h.shape[-1])
                self.num_batches_tracked.add_(1)
                self._blend(self.running_mean, h.flatten(0, -2).mean(0))
        return _graph_means(h, batch, batch_size)

    def _blend(self, running: Tensor, present: Tensor) -> None:
        """Moves a running statistic towards its present value. The first steps count equally, so none is biased."""
        weight = self.num_batches_tracked.reciprocal().clamp(min=self.momentum)
        running.lerp_(present.detach().to(running.dtype), weight.to(running.dtype))

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any, **kwargs: Any) -> None:
        stored_mean = state_dict.get(f"{prefix}running_mean")
        if self.track_running_stats and stored_mean is not None and stored_mean.shape != self.running_mean.shape:
            self.running_mean = self.running_mean.new_zeros(stored_mean.shape)
        super()._load_from_state_dict(state_dict, prefix, *args, **kwargs)

    def extra_repr(self) -> str:
        return f"scale={self.scale}, track_running_stats=True" if self.track_running_stats else f"scale={self.scale}"


class PairNorm(_ScaledNorm):
    """Computes s · c_i / √(ε + mean_j ‖c_j‖²) with c_i = x_i − mean_j x_j (Zhao and Akoglu, ICLR 2020).

    This fixes the total pairwise squared distance at 2n²s². Apply it after a graph convolution, as `norm(x)`. With
    `norm(x, batch)`, where batch: (nodes,) numbers each node's graph from 0, every graph is normalized on its own.
    x has the shape (nodes, width) or (samples, nodes, width). Each sample is normalized on its own.

    Args:
        scale: s, the root mean square length of the output rows.
        eps: ε, which keeps the output finite when all rows are equal.
        track_running_stats: whether to keep both means from training, and use them in evaluation mode. A node's
            output then does not depend on which other nodes are scored with it.
        momentum: the share that each training step has in those running statistics.
    """

    stateless = True
    linear = "centred"
    fused = SHARED_FACTOR
    kept_tensors = 1
    running_square: Tensor

    def __init__(
        self,
        scale: float = 1.0,
        eps: NotNegative = 1e-6,
        track_running_stats: Flag = False,
        momentum: Share = 0.1,
    ) -> None:
        super().__init__(scale, eps, track_running_stats, momentum)
        if track_running_stats:
            self.register_buffer("running_square", torch.ones(()))

    def forward(self, x: Tensor, batch: Tensor | None = None, batch_size: int | None = None) -> Tensor:
        h = at_least_float32(x)
        centred = h - self._mean(h, batch, batch_size)
        mean_square = self._mean_square(h, centred, batch, batch_size)
        return (centred * (self.scale / (self.eps + mean_square).sqrt())).to(x.dtype)

    def _mean_square(self, h: Tensor, centred: Tensor, batch: Tensor | None, batch_size: int | None) -> Tensor:
        """Returns the mean squared length of the centred rows. In training, it also updates the running one."""
        squares = centred.square().sum(-1, keepdim=True)
        if self.track_running_stats:
            if self._uses_running_stats():
                return self.running_square.to(centred.dtype)
            if self.training and centred.numel() > 0:
                # Evaluation subtracts one mean from all the graphs of a batch, so this is taken about that mean.
                self._blend(self.running_square, h.detach().flatten(0, -2).var(0, unbiased=False).sum())
        return _graph_means(squares, batch, batch_size)


class PairNormSI(_ScaledNorm):
    """Computes s · c_i / √(ε + ‖c_i‖²), which scales each row on its own. The paper chose it for GCN and GAT.

    It is built and called as `PairNorm` is.
    """

    stateless = True
    fused = ROW_FACTOR
    kept_tensors = 1

    def forward(self, x: Tensor, batch: Tensor | None = None, batch_size: int | None = None) -> Tensor:
        h = at_least_float32(x)
        centred = h - self._mean(h, batch, batch_size)
        return (centred * (self.scale / (self.eps + centred.square().sum(-1, keepdim=True)).sqrt())).to(x.dtype)


class PairNormSCS(_ScaledNorm):
    """Computes s · x_i / √(ε + ‖x_i‖²) − mean_j x_j, which scales and centres at once, as in the authors' code.

    It is built and called as `PairNorm` is.
    """

    stateless = True

    def forward(self, x: Tensor, batch: Tensor | None = None, batch_size: int | None = None) -> Tensor:
        h = at_least_float32(x)
        scaled = h * (self.scale / (self.eps + h.square().sum(-1, keepdim=True)).sqrt())
        return (scaled - self._mean(h, batch, batch_size)).to(x.dtype)


def treats_rows_alone(norm: nn.Module) -> bool:
    """Says whether this is one of the PairNorms, and now uses its running statistics in place of the rows' own."""
    return type(norm) in (PairNorm, PairNormSI, PairNormSCS) and norm._uses_running_stats()  # type: ignore[operator]


class NodeNorm(nn.Module):
    """Computes x_i / σ_i^(1/power), with σ_i the standard deviation of row i (Zhou et al., CIKM 2021)."""

    stateless = True

    def __init__(self, *, power: Positive = 1.0, eps: NotNegative = 1e-5) -> None:
        super().__init__()
        self.power = power
        self.eps = eps

    def forward(self, x: Tensor) -> Tensor:
        h = at_least_float32(x)
        variance = (h - h.mean(-1, keepdim=True)).square().mean(-1, keepdim=True)
        return (h * (variance + self.eps).pow(-0.5 / self.power)).to(x.dtype)
