"""Defines norms, layers and models as a researcher would write them."""

from itertools import pairwise

import torch
from torch import nn
from torch_geometric.nn import GCNConv

from pairnorm_exp.nn import SGC
from pairnorm_exp.train.interface import Fit, Procedure

SEEN = []  # what the plug-ins were given, for a test to read


class ByDegree(nn.Module):
    def forward(self, x, graph):
        SEEN.append(graph.edge_index.shape[1])
        return x - 0.5 * graph.propagate(x)


class StatelessByDegree(ByDegree):
    stateless = True


class Optional(nn.Module):
    def forward(self, x, edge_index=None):
        SEEN.append(None if edge_index is None else edge_index.shape[1])
        return x


class Weighted(nn.Module):
    def forward(self, x, *, edge_weight, edge_index):
        SEEN.append(len(edge_weight))
        return x


class Conv(nn.Module):
    def __init__(self, in_channels, out_channels, keep=0.0):
        super().__init__()
        self.linear = nn.Linear(in_channels, out_channels)
        self.keep = keep

    def forward(self, x, graph):
        h = self.linear(x)
        return graph.propagate(h).lerp(h, self.keep)


class Bare(nn.Module):
    """A model of linear maps and the graph's own product. With `explicit`, it hands its norm the graph itself."""

    def __init__(self, features, classes, depth, norm, explicit=False):
        super().__init__()
        widths = [features, *[16] * (depth - 1), classes]
        self.linears = nn.ModuleList(nn.Linear(a, b) for a, b in pairwise(widths))
        self.norm = norm(16)
        self.explicit = explicit

    def forward(self, x, graph):
        for linear in self.linears[:-1]:
            x = graph.propagate(linear(x))
            x = self.norm(x, graph) if self.explicit else self.norm(x)
            x = x.relu()
        return graph.propagate(self.linears[-1](x))


class Wrapped(nn.Module):
    """A model that is called in torch_geometric's style, and keeps all its layers in one inner module."""

    def __init__(self, features, classes, depth):
        super().__init__()
        self.body = _Body([features, *[16] * (depth - 1), classes])

    def forward(self, x, edge_index):
        return self.body(x, edge_index)


class _Body(nn.Module):
    def __init__(self, widths):
        super().__init__()
        self.convs = nn.ModuleList(GCNConv(a, b) for a, b in pairwise(widths))

    def forward(self, x, edge_index):
        for conv in self.convs:
            x = conv(torch.tanh(x), edge_index)
        return x


class OnlyOnce(Wrapped):
    def load_state_dict(self, state):
        raise RuntimeError("no second time")


class OnGCN(Bare):
    """Takes the keys that model=gcn had in the first release, and no others."""

    def __init__(self, features, classes, depth, norm, hidden, dropout, residual, jumping_knowledge, drop_edge):
        super().__init__(features, classes, depth, norm)


class OwnConv(Wrapped):
    def __init__(self, features, classes, depth, conv):
        super().__init__(features, classes, depth)
        SEEN.append(conv)


class TakesData(Wrapped):
    def forward(self, data):
        return super().forward(data.x, data.edge_index)


class ReturnsMore(Wrapped):
    def forward(self, x, edge_index):
        return super().forward(x, edge_index), x


class TakesAdj(nn.Module):
    def forward(self, x, adj):
        return adj @ x


class Majority(Procedure):
    """A procedure of the user's own, which predicts the largest train class."""

    def __init__(self, features, classes, depth):
        super().__init__()

    def fit(self, graph, settings, select_by):
        state = {"counts": graph.y[graph.train].bincount().float()}
        return Fit(self.predict(state, graph), 0, None, 0.0, state)

    def predict(self, state, graph):
        return state["counts"].log().expand(graph.num_nodes, -1)


class OnlyFits(nn.Module):
    def __init__(self, features, classes, depth):
        super().__init__()

    def fit(self, graph, settings, select_by):
        return Fit(torch.zeros(graph.num_nodes, graph.num_classes), 0)


class SubclassOfSGC(SGC):
    def forward(self, x, graph):
        return -super().forward(x, graph)


class DeclaredSGC(SGC):
    propagates_once = True


class Warming(nn.Module):
    """Has a state that no `state_dict` holds, draws random numbers, and changes its input."""

    def __init__(self):
        super().__init__()
        self.steps = 0

    def forward(self, x):
        if self.training:
            self.steps += 1
            x = x + 0.01 * torch.randn_like(x)
        return x.mul_(1 + self.steps / 5)


class WithNote(nn.Identity):
    def get_extra_state(self):
        return "a note"


class EightColumns(nn.Module):
    def forward(self, x):
        return x[:, :8]
