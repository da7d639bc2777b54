"""Differentiable group normalization, with the weights and the numbers of torch_geometric's layer."""

import torch
import torch_geometric.nn as geometric
from torch import Tensor

from ..kernels.groups import deviation_sums, scaled_and_shifted
from .norms import at_least_float32, without_autocast


class DiffGroupNorm(geometric.DiffGroupNorm):
    """Computes X + λ Σ_g BatchNorm_g(s_g ⊙ X) with S = softmax(XW) (Zhou et al., 2020).

    Unlike the stock layer, it never builds the tensor s_ig · x_if of nodes × groups × width. That tensor's sums over
    the nodes, and its sum over the groups, are products of small matrices.
    """

    kept_tensors = 6

    def forward(self, x: Tensor) -> Tensor:
        with without_autocast(x):
            return self._normalized(at_least_float32(x)).to(x.dtype)

    def _normalized(self, x: Tensor) -> Tensor:
        # These are (groups, nodes), because softmax is slow over a short last axis.
        shares = (self.lin.weight.to(x.dtype) @ x.T).softmax(0)
        mean, variance = self._statistics(shares, x)
        gain = (variance + self.norm.eps).rsqrt()
        bias = torch.zeros_like(gain)
        if self.norm.affine:
            gain = gain * self.norm.weight.view_as(gain)
            bias = self.norm.bias.view_as(gain)
        shift = (bias - mean * gain).sum(0)
        # A node's shares add up to 1, so the 1 here stands for X itself.
        return scaled_and_shifted(x, shares, 1 + self.lamda * gain, self.lamda * shift)

    def _statistics(self, shares: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the mean and the variance to normalize with, each (groups, width), and updates the running ones."""
        norm = self.norm
        if not norm.training and norm.track_running_stats:
            return norm.running_mean.to(x).view(self.groups, -1), norm.running_var.to(x).view(self.groups, -1)
        mean, variance = _moments_of_products(shares, x)
        if norm.track_running_stats:
            norm.num_batches_tracked += 1
            momentum = 1 / float(norm.num_batches_tracked) if norm.momentum is None else norm.momentum
            unbiased = variance * len(x) / max(len(x) - 1, 1)
            for running, current in ((norm.running_mean, mean), (norm.running_var, unbiased)):
                running.lerp_(current.detach().flatten().to(running), momentum)
        return mean, variance


def _moments_of_products(s: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the mean and the variance over the nodes i of s_gi · x_if, each with the shape (groups, width).

    In a deep network the rows are nearly equal, so E[x²] − E[x]² would cancel and leave only rounding. With
    x = c + d for the mean row c, the variance is var(sd) + 2c · cov(sd, s) + c² · var(s), and each of these is small.
    """
    nodes = len(x)
    c = x.detach().mean(0)  # any constant would do, so it needs no gradient
    mean_s = s.mean(1)
    centred_s = s - mean_s[:, None]
    # One product gives both Σ s·d and Σ s·(s − mean s)·d.
    sums, square_sums = deviation_sums(x, c, torch.cat([s, s * centred_s]), s * s)
    mean_sd, covariance = (sums / nodes).chunk(2)
    variance_sd = square_sums / nodes - mean_sd.square()
    variance = variance_sd + 2 * c * covariance + centred_s.square().mean(1).outer(c.square())
    return mean_sd + mean_s.outer(c), variance.clamp(min=0)
