"""Times an epoch of three tuned recipes, beside torch_geometric's layers and beside the dense products alone."""

import statistics
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
import torch.nn.functional as F
import torch_geometric.nn as geometric
from torch import Tensor, nn
from torch_geometric.utils import add_self_loops

from pairnorm_exp.cli.api import compose_jobs
from pairnorm_exp.data.prepare import Problem
from pairnorm_exp.plan.config import Config
from pairnorm_exp.train.machine import torch_threads

from .baseline import fit
from .speed import median_and_range, problem_of, seconds_per_epoch, timed, timed_trials

RECIPES = {"cora": "tuned_gcn", "photo": "tuned_sage", "minesweeper": "tuned_gcn"}
OUR_EPOCHS = 40
STOCK_EPOCHS = 2
DENSE_EPOCHS = 10
_NORMS: dict[str, Callable[[int], nn.Module]] = {
    "none": nn.Identity,
    "layernorm": nn.LayerNorm,
    "batchnorm": nn.BatchNorm1d,
}


class _Round(NamedTuple):
    """The seconds that each side took for one epoch with validation."""

    stock: float
    ours: float
    dense: float


class Stock(nn.Module):
    """A tuned model, written with torch_geometric's layers."""

    def __init__(self, config: Config, features: int, classes: int) -> None:
        super().__init__()
        options = config.model.options
        hidden = options["hidden"]
        widths = [features] + [hidden] * (config.depth[0] - 1)
        convolution = geometric.SAGEConv if _is_sage(config) else partial(geometric.GCNConv, cached=True)
        self.convs = nn.ModuleList(convolution(width, hidden) for width in widths)
        self.residuals = nn.ModuleList(nn.Linear(width, hidden) for width in widths if options["linear_residual"])
        self.norms = nn.ModuleList(_NORMS[config.norm.name](hidden) for _ in widths)
        self.head = nn.Linear(hidden, classes)
        self.dropout = options["dropout"]

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        for number, (conv, norm) in enumerate(zip(self.convs, self.norms, strict=True)):
            z = conv(x, edge_index)
            if self.residuals:
                z = z + self.residuals[number](x)
            x = F.dropout(F.relu(norm(z)), self.dropout, self.training)
        return self.head(x)


def _is_sage(config: Config) -> bool:
    return config.model.name == "tuned_sage"


def _train_stock(config: Config, problem: Problem, epochs: int) -> None:
    graph = problem.graph
    model = Stock(config, graph.num_features, graph.num_classes).to(graph.device)
    edge_index, _ = add_self_loops(graph.edge_index, num_nodes=graph.num_nodes)
    nodes = problem.split._asdict()
    fit(model, problem, epochs, logits_of=lambda part: model(graph.x, edge_index)[nodes[part]])


def _dense_seconds(config: Config, problem: Problem) -> float:
    """Returns the time of one epoch's products with the hidden layers' square weights, over all nodes.

    Each weight has four: one in training, two for the gradients, and one in validation. They write to memory that is
    allocated already, and the quickest of several tries counts.
    """
    options = config.model.options
    hidden = options["hidden"]
    weights_per_layer = 1 + _is_sage(config) + options["linear_residual"]
    h, out, input_gradient = torch.randn(3, problem.graph.num_nodes, hidden, device=problem.graph.device)
    weight, gradient = torch.randn(2, hidden, hidden, device=problem.graph.device)

    def products() -> float:
        torch.mm(h, weight, out=out)
        torch.mm(out, weight.T, out=input_gradient)
        torch.mm(h.T, out, out=gradient)
        torch.mm(h, weight, out=out)
        return float(out[0, 0])  # so that a GPU has finished

    return (config.depth[0] - 1) * weights_per_layer * min(timed(products)[0] for _ in range(DENSE_EPOCHS))


def _round(overrides: list[str], config: Config, threads: int) -> _Round:
    problem = problem_of(overrides)
    stock = seconds_per_epoch(partial(_train_stock, config, problem), STOCK_EPOCHS)
    with_sample, _ = timed_trials([*overrides, f"train.epochs={2 + OUR_EPOCHS}"], threads)
    without_sample, _ = timed_trials([*overrides, "train.epochs=2"], threads)
    return _Round(stock=stock, ours=(with_sample - without_sample) / OUR_EPOCHS, dense=_dense_seconds(config, problem))


def main(args: Namespace) -> None:
    """Prints a row for each recipe."""
    print(f"Milliseconds for one epoch with validation. Medians of {args.seeds} rounds.\n")
    print("| recipe | stock | ours | dense products | ours over dense products (range) | stock over ours |")
    print("|---|--:|--:|--:|--:|--:|", flush=True)
    for dataset in args.datasets or RECIPES:
        common = [*args.data, "experiment=tuned", f"dataset={dataset}", f"method={RECIPES[dataset]}"]
        common += ["dataset.folds=0", f"device={args.device}"]
        config = compose_jobs(common)[0].config
        with torch_threads(args.threads):
            rounds = [_round([*common, f"seed={seed}"], config, args.threads) for seed in range(args.seeds)]
        cells = [f"{dataset}, {RECIPES[dataset]}, {config.depth[0]} × {config.model.options['hidden']}"]
        cells += [f"{1000 * statistics.median(side):.0f}" for side in zip(*rounds, strict=True)]
        cells.append(median_and_range([times.ours / times.dense for times in rounds]))
        cells.append(f"{statistics.median(times.stock / times.ours for times in rounds):.1f}")
        print(f"| {' | '.join(cells)} |", flush=True)
