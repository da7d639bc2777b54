"""Fits convolutions and models that were written for torch_geometric into a depth sweep."""

import copy
import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import torch
from torch import Tensor, nn

from ..data import Graph
from ..errors import ConfigError
from .wiring import parts_for, takes


class Convolutions:
    """Makes the layers of one stack from `model.conv`.

    The class may take both widths (most), one (`GCN2Conv`), none (`APPNP`), or a network (`GINConv`). Linear maps
    supply the changes of width that it cannot make itself.
    """

    def __init__(self, conv: partial[nn.Module]) -> None:
        self.conv, self.name = conv, conv.func.__name__
        self.known = inspect.signature(conv.func).parameters
        self.open = [
            name
            for name, one in self.known.items()
            if one.kind is one.POSITIONAL_OR_KEYWORD and one.default is one.empty and name not in conv.keywords
        ]
        stock = conv.func.__module__.startswith("torch_geometric.")
        self.widths = [name for name in self.open if "channels" in name or not stock][:2]
        self.initial: Tensor | None = None  # what the first layer's convolution read, for those that take `x_0`
        self.made = 0
        if absent := [name for name in self.open if name not in (*self.widths, "nn")]:
            raise ConfigError(f"{self.name} needs {', '.join(absent)}. Add +model.conv.{absent[0]}=VALUE.")

    def layer(self, width_in: int, width_out: int, hidden: int, last: bool) -> nn.Module:
        self.made += 1
        inner = width_in
        if "nn" in self.open:
            reads = width_in * (2 if self.name == "EdgeConv" else 1)  # it joins both ends of an edge
            conv = self.conv(nn=nn.Sequential(nn.Linear(reads, hidden), nn.ReLU(), nn.Linear(hidden, width_out)))
        elif len(self.widths) == 2:
            share, options = self._heads(width_out, last)
            conv = self.conv(**dict(zip(self.widths, (width_in, share), strict=True)), **options)
        else:
            inner, conv = hidden, self.conv(**dict.fromkeys(self.widths, hidden))
        gives = _width_of(conv, inner) or (width_out if "nn" in self.open or len(self.widths) == 2 else hidden)
        return _Layer(self, self.made == 1, _linear(width_in, inner), conv, _linear(gives, width_out))

    def _heads(self, width: int, last: bool) -> tuple[int, dict[str, bool]]:
        """As in a GAT, joined heads share a hidden layer's width, and the output layer averages them."""
        if not {"heads", "concat"} <= self.known.keys() or not self.conv.keywords.get("concat", True):
            return width, {}
        heads = self.conv.keywords.get("heads", self.known["heads"].default)
        if not last and width % heads:
            raise ConfigError(f"model.conv.heads={heads} does not divide model.hidden={width}. Change one of them.")
        return (width, {"concat": False}) if last else (width // heads, {})


def with_attention(conv: partial[nn.Module], heads: int, dropout: float) -> partial[nn.Module]:
    """A GAT's own settings, for a convolution that has heads. Its own arguments come first."""
    known = inspect.signature(conv.func).parameters
    if "heads" in known:
        given = {"heads": heads} | ({"dropout": dropout} if "dropout" in known else {})
        return partial(conv.func, **given | conv.keywords)
    if heads > 1:
        raise ConfigError(f"model.heads={heads}, but {conv.func.__name__} takes no heads. Leave it out.")
    return conv


class _Layer(nn.Module):
    def __init__(self, stack: Convolutions, first: bool, before: nn.Module, conv: nn.Module, after: nn.Module) -> None:
        super().__init__()
        self.stack, self.first, self.before, self.conv, self.after = stack, first, before, conv, after

    def forward(self, x: Tensor, graph: Graph) -> Tensor:
        x = self.before(x)
        if self.first and takes(self.conv, "x_0"):
            self.stack.initial = x
        return self.after(_convolve(self.conv, x, self.stack.initial, graph))


def _convolve(conv: nn.Module, x: Tensor, initial: Tensor | None, graph: Graph) -> Tensor:
    parts = parts_for(conv, graph) | ({"x_0": initial} if takes(conv, "x_0") else {})
    return conv(x, **parts) if {"graph", "edge_index"} & parts.keys() else conv(x, graph.edge_index, **parts)


def _linear(width_in: int, width_out: int) -> nn.Module:
    return nn.Identity() if width_in == width_out else nn.Linear(width_in, width_out)


def _width_of(conv: nn.Module, width: int) -> int | None:
    """Of its output, from a copy's on two nodes; None for one that needs the real graph."""
    with suppress(Exception), torch.no_grad():
        x, pair = torch.ones(2, width), torch.tensor([0, 1])
        graph = Graph(x, torch.stack([pair, 1 - pair]), torch.ones(2), pair, pair[:1], pair[1:], 2)
        return int(_convolve(copy.deepcopy(conv).eval(), x, x, graph).shape[1])
    return None


class NormSlot(nn.Module):
    """Marks where a stock model puts the norm that it is given. It would copy or share one instance."""

    def forward(self, x: Tensor) -> Tensor:
        return x


def fill_slots(model: nn.Module, norm: Callable[[], nn.Module]) -> None:
    for path, module in list(model.named_modules(remove_duplicate=False)):
        if isinstance(module, NormSlot):
            parent, _, name = path.rpartition(".")
            setattr(model.get_submodule(parent), name, norm())
