"""Fits convolutions that were written for torch_geometric into a depth sweep."""

import copy
import inspect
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
        self.conv = conv
        self.name = conv.func.__name__
        self.parameters = inspect.signature(conv.func).parameters
        unfilled = _unfilled_arguments(conv)
        self.takes_network = "nn" in unfilled
        # torch_geometric calls its widths "channels". In a user's own class, the first arguments count as widths.
        if conv.func.__module__.startswith("torch_geometric."):
            self.width_arguments = [name for name in unfilled if "channels" in name][:2]
        else:
            self.width_arguments = unfilled[:2]
        self.initial: Tensor | None = None  # what the first layer's convolution read, for those that take `x_0`
        self.layers_made = 0

        absent = [name for name in unfilled if name not in (*self.width_arguments, "nn")]
        if absent:
            raise ConfigError(f"{self.name} needs {', '.join(absent)}. Add +model.conv.{absent[0]}=VALUE.")

    def layer(self, width_in: int, width_out: int, hidden: int, last: bool) -> nn.Module:
        """Returns the next layer of the stack, which is called as `layer(x, graph)`."""
        self.layers_made += 1
        conv_width_in = width_in
        expected_width = width_out
        if self.takes_network:
            network_width = 2 * width_in if self.name == "EdgeConv" else width_in  # it joins both ends of an edge
            network = nn.Sequential(nn.Linear(network_width, hidden), nn.ReLU(), nn.Linear(hidden, width_out))
            conv = self.conv(nn=network)
        elif len(self.width_arguments) == 2:
            head_width, options = self._head_width_and_options(width_out, last)
            name_in, name_out = self.width_arguments
            conv = self.conv(**{name_in: width_in, name_out: head_width}, **options)
        else:
            conv_width_in = expected_width = hidden
            conv = self.conv(**dict.fromkeys(self.width_arguments, hidden))
        conv_width_out = _measured_width(conv, conv_width_in) or expected_width
        return _Layer(
            stack=self,
            first=self.layers_made == 1,
            before=_change_of_width(width_in, conv_width_in),
            conv=conv,
            after=_change_of_width(conv_width_out, width_out),
        )

    def _head_width_and_options(self, width: int, last: bool) -> tuple[int, dict[str, bool]]:
        """Returns the output width to ask the convolution for, and any further arguments.

        As in a GAT, joined heads share a hidden layer's width, and the output layer averages them.
        """
        has_heads = "heads" in self.parameters and "concat" in self.parameters
        if not has_heads or not self.conv.keywords.get("concat", True):
            return width, {}
        if last:
            return width, {"concat": False}
        heads = self.conv.keywords.get("heads", self.parameters["heads"].default)
        if width % heads:
            raise ConfigError(f"model.conv.heads={heads} does not divide model.hidden={width}. Change one of them.")
        return width // heads, {}


def _unfilled_arguments(conv: partial[nn.Module]) -> list[str]:
    """Returns the names of the arguments that the class requires and that the config has not given."""
    unfilled = []
    for name, parameter in inspect.signature(conv.func).parameters.items():
        is_required = parameter.kind is parameter.POSITIONAL_OR_KEYWORD and parameter.default is parameter.empty
        if is_required and name not in conv.keywords:
            unfilled.append(name)
    return unfilled


def with_attention(conv: partial[nn.Module], heads: int, dropout: float) -> partial[nn.Module]:
    """Passes a GAT's settings on to a convolution that has heads. Arguments given to the convolution itself win."""
    parameters = inspect.signature(conv.func).parameters
    if "heads" in parameters:
        settings: dict[str, float] = {"heads": heads}
        if "dropout" in parameters:
            settings["dropout"] = dropout
        return partial(conv.func, **(settings | conv.keywords))
    if heads > 1:
        raise ConfigError(f"model.heads={heads}, but {conv.func.__name__} takes no heads. Leave it out.")
    return conv


class _Layer(nn.Module):
    """Runs a convolution between the two linear maps that fit it to the layer's widths."""

    def __init__(self, stack: Convolutions, first: bool, before: nn.Module, conv: nn.Module, after: nn.Module) -> None:
        super().__init__()
        self.stack = stack
        self.first = first
        self.before = before
        self.conv = conv
        self.after = after

    def forward(self, x: Tensor, graph: Graph) -> Tensor:
        x = self.before(x)
        if self.first and takes(self.conv, "x_0"):
            self.stack.initial = x
        return self.after(_convolve(self.conv, x, initial=self.stack.initial, graph=graph))


def _convolve(conv: nn.Module, x: Tensor, initial: Tensor | None, graph: Graph) -> Tensor:
    arguments = parts_for(conv, graph)
    if takes(conv, "x_0"):
        arguments["x_0"] = initial
    if "graph" in arguments or "edge_index" in arguments:
        return conv(x, **arguments)
    return conv(x, graph.edge_index, **arguments)  # it has another name for the edges


def _change_of_width(width_in: int, width_out: int) -> nn.Module:
    return nn.Identity() if width_in == width_out else nn.Linear(width_in, width_out)


def _measured_width(conv: nn.Module, width_in: int) -> int | None:
    """Returns the width of a convolution's output on two linked nodes, or None if it needs the real graph."""
    with suppress(Exception), torch.no_grad():
        x = torch.ones(2, width_in)
        nodes = torch.tensor([0, 1])
        edge_index = torch.tensor([[0, 1], [1, 0]])
        graph = Graph(x, edge_index, torch.ones(2), y=nodes, train=nodes[:1], val=nodes[1:], num_classes=2)
        # A copy is run, because a convolution may cache the first graph that it sees.
        out = _convolve(copy.deepcopy(conv).eval(), x, initial=x, graph=graph)
        return int(out.shape[1])
    return None
