"""Times an epoch of the deep models that take the plain path, beside the same models in torch_geometric's layers."""

import statistics
import warnings
from argparse import Namespace
from functools import partial
from itertools import pairwise

import torch
import torch.nn.functional as F
import torch_geometric.nn as geometric
from torch import Tensor, nn
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import scatter, to_torch_csr_tensor

from pairnorm_exp.data import Graph
from pairnorm_exp.data.prepare import Problem
from pairnorm_exp.train.machine import torch_threads

from .baseline import HIDDEN, fit
from .speed import median_and_range, problem_of, seconds_per_epoch, timed_trials

DEPTH = 16
OUR_EPOCHS = 30
STOCK_EPOCHS = 3
_DROPOUT = 0.5

Edges = tuple[Tensor, Tensor | None]  # of Â, as an edge index with weights or as a CSR matrix


class _Stock(nn.Module):
    """What the stock models share: a first layer, a last one, and a plain step of propagation."""

    def __init__(self, graph: Graph) -> None:
        super().__init__()
        self.first = nn.Linear(graph.num_features, HIDDEN)
        self.last = nn.Linear(HIDDEN, graph.num_classes)
        self.step = geometric.LGConv(normalize=False)

    def drop(self, x: Tensor) -> Tensor:
        return F.dropout(x, _DROPOUT, self.training)

    def embed(self, x: Tensor) -> Tensor:
        return self.first(self.drop(x)).relu()

    def hops(self, z: Tensor, edges: Edges) -> Tensor:
        powers = [z]
        for _ in range(DEPTH):
            powers.append(self.step(powers[-1], *edges))
        return torch.stack(powers)


class APPNP(_Stock):
    def __init__(self, graph: Graph) -> None:
        super().__init__(graph)
        self.pagerank = geometric.APPNP(DEPTH, alpha=0.1, dropout=_DROPOUT, normalize=False)

    def forward(self, x: Tensor, edges: Edges) -> Tensor:
        return self.pagerank(self.last(self.drop(self.embed(x))), *edges)


class DAGNN(_Stock):
    def __init__(self, graph: Graph) -> None:
        super().__init__(graph)
        self.score = nn.Linear(graph.num_classes, 1)

    def forward(self, x: Tensor, edges: Edges) -> Tensor:
        hops = self.hops(self.last(self.drop(self.embed(x))), edges)
        return (self.score(hops).sigmoid() * hops).sum(0)


class GPRGNN(_Stock):
    def __init__(self, graph: Graph) -> None:
        super().__init__(graph)
        self.gamma = nn.Parameter(0.1 * 0.9 ** torch.arange(DEPTH + 1))

    def forward(self, x: Tensor, edges: Edges) -> Tensor:
        z = self.drop(self.last(self.drop(self.embed(x))))
        return torch.tensordot(self.gamma, self.hops(z, edges), dims=1)


class GCNII(_Stock):
    def __init__(self, graph: Graph) -> None:
        super().__init__(graph)
        self.convs = nn.ModuleList(geometric.GCN2Conv(HIDDEN, 0.1, 0.5, i + 1, normalize=False) for i in range(DEPTH))

    def forward(self, x: Tensor, edges: Edges) -> Tensor:
        h = initial = self.embed(x)
        for conv in self.convs:
            h = conv(self.drop(h), initial, *edges).relu()
        return self.last(self.drop(h))


class G2(_Stock):
    def __init__(self, graph: Graph) -> None:
        super().__init__(graph)
        self.update = geometric.GCNConv(HIDDEN, HIDDEN, normalize=False)
        self.gate = geometric.GCNConv(HIDDEN, HIDDEN, normalize=False)
        self.own, self.other = graph.edge_index

    def forward(self, x: Tensor, edges: Edges) -> Tensor:
        h = self.embed(x)
        for _ in range(DEPTH):
            g = self.gate(h, *edges).relu()
            differences = (g.index_select(0, self.own) - g.index_select(0, self.other)).square()
            rate = scatter(differences, self.own, dim_size=len(h), reduce="mean").tanh()
            h = h.lerp(self.update(h, *edges).relu(), rate)
        return self.last(self.drop(h))


class GCNWithDGN(_Stock):
    def __init__(self, graph: Graph) -> None:
        super().__init__(graph)
        widths = [graph.num_features, *[HIDDEN] * (DEPTH - 1), graph.num_classes]
        self.convs = nn.ModuleList(geometric.GCNConv(*pair, normalize=False) for pair in pairwise(widths))
        self.norms = nn.ModuleList(geometric.DiffGroupNorm(HIDDEN, groups=10) for _ in range(DEPTH - 1))

    def forward(self, x: Tensor, edges: Edges) -> Tensor:
        for conv, norm in zip(self.convs, self.norms, strict=False):
            x = norm(conv(self.drop(x), *edges)).relu()
        return self.convs[-1](self.drop(x), *edges)


STOCK = {"appnp": APPNP, "dagnn": DAGNN, "gprgnn": GPRGNN, "gcnii": GCNII, "g2": G2, "gcn_dgn": GCNWithDGN}


def _forms_of_edges(graph: Graph) -> list[Edges]:
    edge_index, weights = gcn_norm(graph.edge_index, num_nodes=graph.num_nodes)
    with warnings.catch_warnings(action="ignore"):  # torch calls CSR tensors a beta feature
        return [(edge_index, weights), (to_torch_csr_tensor(edge_index, weights, size=graph.num_nodes), None)]


def _train_stock(method: str, problem: Problem, edges: Edges, epochs: int) -> None:
    graph = problem.graph
    model = STOCK[method](graph).to(graph.device)
    nodes = problem.split._asdict()
    fit(model, problem, epochs, logits_of=lambda part: model(graph.x, edges)[nodes[part]])


def _round(method: str, overrides: list[str], threads: int) -> tuple[float, float]:
    """Returns the seconds of one epoch with validation: the stock model's on its quicker form of edges, and ours."""
    problem = problem_of(overrides)
    forms = [partial(_train_stock, method, problem, edges) for edges in _forms_of_edges(problem.graph)]
    stock = min(seconds_per_epoch(form, STOCK_EPOCHS) for form in forms)
    with_sample, _ = timed_trials([*overrides, f"train.epochs={2 + OUR_EPOCHS}"], threads)
    without_sample, _ = timed_trials([*overrides, "train.epochs=2"], threads)
    return stock, (with_sample - without_sample) / OUR_EPOCHS


def main(args: Namespace) -> None:
    """Prints a row for each method."""
    print(f"Milliseconds for one epoch with validation, on Cora at depth {DEPTH}. Medians of {args.seeds} rounds.\n")
    print("| method | stock | ours | speed-up (range) |\n|---|--:|--:|--:|", flush=True)
    for method in args.models or STOCK:
        common = [*args.data, "dataset=cora", f"method={method}", f"depth={DEPTH}", f"device={args.device}"]
        with torch_threads(args.threads):
            rounds = [_round(method, [*common, f"seed={seed}"], args.threads) for seed in range(args.seeds)]
        stock, ours = (1000 * statistics.median(side) for side in zip(*rounds, strict=True))
        speed_up = median_and_range([theirs / own for theirs, own in rounds])
        print(f"| {method} | {stock:.0f} | {ours:.1f} | {speed_up} |", flush=True)
