"""Trains our models under our protocol, as a competent user would with torch_geometric."""

import warnings
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.nn import GATConv, GCNConv, PairNorm
from torch_geometric.utils import to_torch_csr_tensor

from pairnorm_exp.data.prepare import Problem

DROPOUT = 0.6
HIDDEN = 64
LEARNING_RATE = 0.005
WEIGHT_DECAY = 5e-4


def accuracy(logits: Tensor, labels: Tensor) -> float:
    return float((logits.argmax(1) == labels).float().mean())


def layer_widths(problem: Problem, depth: int, hidden: int = HIDDEN) -> list[int]:
    """Returns the widths of a deep model's input, of its hidden layers and of its output."""
    return [problem.graph.x.shape[1]] + [hidden] * (depth - 1) + [problem.graph.num_classes]


def fit(model: nn.Module, problem: Problem, epochs: int, logits_of: Callable[[str], Tensor]) -> float:
    """Trains the model, and returns its test accuracy at the first epoch with the best validation accuracy.

    Args:
        logits_of: Runs the model for the nodes of "train", "val" or "test".
    """
    labels = {part: problem.labels[nodes] for part, nodes in problem.split._asdict().items()}
    optimizer = torch.optim.Adam(model.parameters(), lr=LEARNING_RATE, weight_decay=WEIGHT_DECAY)
    best_accuracy = -1.0
    best_state = {}
    for _ in range(epochs):
        model.train()
        optimizer.zero_grad()
        F.cross_entropy(logits_of("train"), labels["train"]).backward()
        optimizer.step()
        model.eval()
        with torch.no_grad():
            val_accuracy = accuracy(logits_of("val"), labels["val"])
        if val_accuracy > best_accuracy:
            best_accuracy = val_accuracy
            best_state = {name: value.clone() for name, value in model.state_dict().items()}
    model.load_state_dict(best_state)
    with torch.no_grad():
        return accuracy(logits_of("test"), labels["test"])


def sgc_features(problem: Problem, scale: float | None, depth: int) -> Tensor:
    """Returns the features after `depth` steps of propagation, with PairNorm unless the scale is None."""
    norm = nn.Identity() if scale is None else PairNorm(scale)
    adjacency = problem.graph.adjacency.to_torch()
    x = norm(problem.graph.x)
    for _ in range(depth):
        x = norm(adjacency @ x)
    return x


def sgc_head(problem: Problem, features: Tensor, epochs: int, seed: int) -> float:
    """Trains a linear head on these features, and returns its test accuracy."""
    torch.manual_seed(seed)
    rows = {part: features[nodes] for part, nodes in problem.split._asdict().items()}
    head = nn.Sequential(nn.Dropout(DROPOUT), nn.Linear(features.shape[1], problem.graph.num_classes))
    return fit(head, problem, epochs, logits_of=lambda part: head(rows[part]))


class Deep(nn.Module):
    """Stacks GCN or one-head GAT layers, with PairNorm-SI between them."""

    def __init__(self, model: str, widths: Sequence[int]) -> None:
        super().__init__()
        self.convs = nn.ModuleList(_convolution(model, width_in, width_out) for width_in, width_out in pairwise(widths))
        self.activation = F.relu if model == "gcn" else F.elu
        self.norm = PairNorm(scale_individually=True)
        for conv, width in zip(self.convs, widths[1:], strict=True):
            _initialize(model, conv, width)

    def forward(self, x: Tensor, edges: Tensor) -> Tensor:
        for number, conv in enumerate(self.convs, start=1):
            x = conv(F.dropout(x, DROPOUT, self.training), edges)
            if number < len(self.convs):
                x = self.activation(self.norm(x))
        return x


def _convolution(model: str, width_in: int, width_out: int) -> nn.Module:
    if model == "gcn":
        return GCNConv(width_in, width_out, cached=True)
    # The self-loops are added once, outside.
    return GATConv(width_in, width_out, dropout=DROPOUT, bias=False, add_self_loops=False)


def _initialize(model: str, conv: Any, width: int) -> None:
    """Gives a convolution of this output width the protocol's initial weights."""
    if model == "gcn":
        bound = width**-0.5
        for parameter in conv.parameters():
            nn.init.uniform_(parameter, -bound, bound)
    else:
        nn.init.xavier_normal_(conv.lin.weight, gain=2**0.5)
        for parameter in (conv.att_src, conv.att_dst):
            nn.init.normal_(parameter, std=2 / (1 + 2 * width) ** 0.5)


def deep(problem: Problem, model: str, depth: int, sparse: bool, epochs: int, seed: int) -> float:
    """Trains a GCN or a GAT with PairNorm-SI, and returns its test accuracy. GCNConv's adjacency is symmetric.

    Args:
        sparse: Whether the layers get a CSR matrix in place of an edge index.
    """
    torch.manual_seed(seed)
    graph = problem.graph
    edges = graph.edge_index if model == "gcn" else torch.stack([graph.adjacency.rows, graph.adjacency.columns])
    if sparse:
        with warnings.catch_warnings(action="ignore"):  # torch calls CSR tensors a beta feature
            edges = to_torch_csr_tensor(edges, size=graph.num_nodes)
    net = Deep(model, layer_widths(problem, depth)).to(graph.x.device)
    nodes = problem.split._asdict()
    return fit(net, problem, epochs, logits_of=lambda part: net(graph.x, edges)[nodes[part]])
