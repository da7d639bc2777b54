"""Lets a network with PairNorm score nodes that have no neighbours, whatever else is scored with them.

PairNorm takes its statistics from all rows. It would centre a single row to zero. Propagation also shrinks every row
but those of lone nodes, so a few new ones would set the scale for all the others. So lone nodes are scored with the
statistics of the graph that the model was fitted on. New lone nodes are also left out of the statistics that are used
for the other nodes.

Each function here changes a newly built network, which is then called once.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from ..data import Graph
from ..nn.causal import CausalPairNorm, CausalPairNormSCS, CausalPairNormSI
from ..nn.norms import PairNorm, PairNormSCS, PairNormSI

# For each norm that takes statistics from the rows, the class that computes it from running statistics.
_WITH_RUNNING_STATISTICS: dict[type, Any] = {
    PairNorm: PairNorm,
    PairNormSI: PairNormSI,
    PairNormSCS: PairNormSCS,
    CausalPairNorm: PairNorm,
    CausalPairNormSI: PairNormSI,
    CausalPairNormSCS: PairNormSCS,
}
_ENOUGH_EARLIER_ROWS = 100


class NormStatistics(NamedTuple):
    """What one call of a norm saw on the graph that the model was fitted on."""

    running: dict[str, Tensor]  # the `state_dict` of that norm with `track_running_stats`
    longest_row: Tensor  # the length of the longest row of its output


def uses_kept_statistics(graph: Graph) -> Tensor:
    """Says for each node whether it is scored with the kept statistics.

    With times, a row's statistics are those of the earlier rows, so it needs the kept ones only if these are few.
    """
    if not graph.has_times:
        return ~graph.has_neighbours
    _, earlier_rows = graph.timeline
    return ~graph.has_neighbours & (earlier_rows < _ENOUGH_EARLIER_ROWS)


def has_pairnorm(network: nn.Module) -> bool:
    """Says whether any of the network's norms takes its statistics from the rows that it is given."""
    return any(_paths_of_norms(network))


def record_statistics(network: nn.Module, nodes: Tensor | slice, statistics: list[NormStatistics]) -> None:
    """Makes each call of a norm add the statistics of these nodes' rows to the list."""

    def recording(norm: nn.Module, x: Tensor, *args: Any) -> Tensor:
        tracking = _tracking_twin(norm)
        tracking(x[nodes])  # after a first step in training mode, the running statistics are just those of the step
        out = norm(x, *args)
        statistics.append(NormStatistics(tracking.state_dict(), longest_row=out[nodes].norm(dim=1).max()))
        return out

    _replace_norms(network, recording)


def use_statistics(network: nn.Module, statistics: Sequence[NormStatistics]) -> None:
    """Makes each call of a norm use the statistics that the same call has recorded."""
    to_come = iter(statistics)

    def frozen(norm: nn.Module, x: Tensor, *_: Any) -> Tensor:
        running, longest_row = next(to_come)
        tracking = _tracking_twin(norm)
        tracking.load_state_dict(running)
        # Each layer scales up what propagation has shrunk, so without a bound a lone row would overflow.
        return torch.renorm(tracking.eval()(x), p=2, dim=0, maxnorm=float(longest_row))

    _replace_norms(network, frozen)


def leave_out(network: nn.Module, is_left_out: Tensor) -> None:
    """Makes the norms ignore these nodes' rows, and return zeros for them."""

    def of_the_others(norm: nn.Module, x: Tensor, *_: Any) -> Tensor:
        out = torch.zeros_like(x)
        out[~is_left_out] = norm(x[~is_left_out])
        return out

    _replace_norms(network, of_the_others)


def _tracking_twin(norm: Any) -> nn.Module:
    return _WITH_RUNNING_STATISTICS[type(norm)](norm.scale, norm.eps, track_running_stats=True)


class _ReplacedNorm(nn.Module):
    """Calls `function(norm, x)` in the norm's place. A hook would not do, since a kernel may stand in for a norm."""

    def __init__(self, norm: nn.Module, function: Callable[..., Tensor]) -> None:
        super().__init__()
        self.norm = norm
        self.function = function

    def forward(self, x: Tensor, *args: Any) -> Tensor:
        return self.function(self.norm, x, *args)


def _replace_norms(network: nn.Module, function: Callable[..., Tensor]) -> None:
    for path in list(_paths_of_norms(network)):
        parent, _, name = path.rpartition(".")
        setattr(network.get_submodule(parent), name, _ReplacedNorm(network.get_submodule(path), function))


def _paths_of_norms(network: nn.Module) -> Iterator[str]:
    for path, module in network.named_modules(remove_duplicate=False):
        if type(module) in _WITH_RUNNING_STATISTICS and not getattr(module, "track_running_stats", False):
            yield path
