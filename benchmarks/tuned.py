"""Trains our models under our protocol, as a user who has profiled would in stock torch.

It uses sparse input with dropout on its values, masks from raw random bits, cached transposes, fused Adam,
`embedding_bag` for every sparse product (it beats torch's CSR product), and one batched product for all SGC heads of a
seed.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pairnorm_exp.data.prepare import Problem

from .baseline import DROPOUT, HIDDEN, LEARNING_RATE, WEIGHT_DECAY, accuracy, layer_widths

_LEAKY_SLOPE = 0.2
_NORM_EPS = 1e-6


class Settings(NamedTuple):
    """The hyperparameters of a deep model. The defaults are those of the PairNorm paper."""

    hidden: int = HIDDEN
    dropout: float = DROPOUT
    lr: float = LEARNING_RATE
    weight_decay: float = WEIGHT_DECAY
    scale: float | None = None  # of PairNorm. None stands for PairNorm-SI with a scale of 1


def dropout_mask(like: Tensor, p: float = DROPOUT) -> Tensor:
    """Returns a tensor of this shape that holds 0 or 1 / (1 - p), from one random byte per value."""
    words = torch.empty(like.numel() // 8 + 1, dtype=torch.int64, device=like.device).random_(-(2**63), None)
    random_bytes = words.view(torch.uint8)[: like.numel()].view(like.shape)
    kept = random_bytes.ge_(round(256 * p))
    return kept.float().mul_(1 / (1 - p))


class Csr:
    """Holds a sparse matrix and its transpose, in the form that `embedding_bag` reads."""

    def __init__(self, rows: Tensor, columns: Tensor, values: Tensor, shape: Sequence[int]) -> None:
        def starts(ordered: Tensor, count: int) -> Tensor:
            return torch.searchsorted(ordered, torch.arange(count, device=rows.device))

        self.rows = rows
        self.columns = columns
        self.values = values
        self.starts = starts(rows.contiguous(), shape[0])
        self.order = columns.argsort(stable=True)  # of the entries in the transpose
        self.transposed = rows[self.order], starts(columns[self.order], shape[1]), values[self.order]


class Product(torch.autograd.Function):
    """Multiplies x by a sparse matrix whose entries have the given values. It is differentiable in both."""

    @staticmethod
    def forward(ctx: Any, matrix: Csr, values: Tensor, x: Tensor) -> Tensor:
        ctx.matrix = matrix
        ctx.values = values.detach()
        ctx.x = x.detach()
        return F.embedding_bag(matrix.columns, ctx.x, matrix.starts, mode="sum", per_sample_weights=ctx.values)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor | None, Tensor]:
        matrix = ctx.matrix
        grad = grad.contiguous()
        columns, starts, values = matrix.transposed
        if ctx.values.data_ptr() != matrix.values.data_ptr():  # the cached transpose has the matrix's own values
            values = ctx.values.index_select(0, matrix.order)
        grad_values = None
        if ctx.needs_input_grad[1]:
            sum_mode = 0
            grad_values = torch.ops.aten._embedding_bag_per_sample_weights_backward(
                grad, ctx.x, matrix.columns, matrix.starts, matrix.rows, sum_mode
            )
        grad_x = F.embedding_bag(columns, grad, starts, mode="sum", per_sample_weights=values)
        return None, grad_values, grad_x


class Deep(nn.Module):
    """Stacks GCN or one-head GAT layers, with PairNorm or PairNorm-SI between them."""

    def __init__(self, model: str, widths: Sequence[int], settings: Settings) -> None:
        super().__init__()
        self.settings = settings
        self.attends = model == "gat"
        self.weights = nn.ParameterList()
        self.biases_or_scores = nn.ParameterList()
        for width_in, width_out in pairwise(widths):
            if self.attends:
                self.weights.append(nn.init.xavier_normal_(torch.empty(width_in, width_out), gain=2**0.5))
                self.biases_or_scores.append(torch.randn(2, width_out) * 2 / (1 + 2 * width_out) ** 0.5)
            else:
                bound = width_out**-0.5
                self.weights.append(torch.empty(width_in, width_out).uniform_(-bound, bound))
                self.biases_or_scores.append(torch.empty(width_out).uniform_(-bound, bound))

    def dropout(self, x: Tensor) -> Tensor:
        return x * dropout_mask(x, self.settings.dropout) if self.training else x

    def normalize(self, h: Tensor) -> Tensor:
        h = h - h.mean(0)
        if self.settings.scale is None:
            return h * (torch.linalg.vecdot(h, h)[:, None] + _NORM_EPS).rsqrt()
        values = h.view(-1)
        return h * (self.settings.scale * (values.dot(values) / len(h) + _NORM_EPS).rsqrt())

    def attend(self, adjacency: Csr, h: Tensor, score: Tensor) -> Tensor:
        rows = adjacency.rows
        receiving, sending = score @ h.T
        logits = F.leaky_relu(
            receiving.index_select(0, rows) + sending.index_select(0, adjacency.columns), _LEAKY_SLOPE
        )
        zeros = h.new_zeros(len(h))
        largest = zeros.scatter_reduce(0, rows, logits.detach(), "amax", include_self=False)
        weights = (logits - largest.index_select(0, rows)).exp()
        weights = weights / zeros.index_add(0, rows, weights).index_select(0, rows)
        return Product.apply(adjacency, self.dropout(weights), h)

    def forward(self, x: Csr | Tensor, adjacency: Csr) -> Tensor:
        layers = zip(self.weights, self.biases_or_scores, strict=True)
        for number, (weight, bias_or_score) in enumerate(layers, start=1):
            h = Product.apply(x, self.dropout(x.values), weight) if isinstance(x, Csr) else self.dropout(x) @ weight
            if self.attends:
                h = self.attend(adjacency, h, bias_or_score)
            else:
                h = Product.apply(adjacency, adjacency.values, h) + bias_or_score
            if number < len(self.weights):
                h = self.normalize(h)
                x = F.elu(h) if self.attends else h.relu_()
        return h


def deep(problem: Problem, model: str, depth: int, epochs: int, seed: int, settings: Settings) -> float:
    """Trains a GCN or a GAT, and returns its test accuracy at the first epoch with the best validation accuracy."""
    torch.manual_seed(seed)
    graph = problem.graph
    labels = problem.labels
    train, val, test = problem.split
    rows, columns = graph.x.nonzero().T.contiguous()
    x = Csr(rows, columns, graph.x[rows, columns], shape=graph.x.shape)
    adjacency = Csr(graph.adjacency.rows, graph.adjacency.columns, graph.adjacency.values, shape=graph.adjacency.shape)
    net = Deep(model, layer_widths(problem, depth, settings.hidden), settings).to(labels.device)
    optimizer = torch.optim.Adam(net.parameters(), lr=settings.lr, weight_decay=settings.weight_decay, fused=True)
    most_correct = -1
    for _ in range(epochs):
        net.train()
        optimizer.zero_grad()
        F.cross_entropy(net(x, adjacency)[train], labels[train]).backward()
        optimizer.step()
        net.eval()
        with torch.no_grad():
            logits = net(x, adjacency)
        correct = int((logits[val].argmax(1) == labels[val]).sum())
        if correct > most_correct:
            most_correct = correct
            best_logits = logits
    return accuracy(best_logits[test], labels[test])


def sgc_heads(problem: Problem, features: Sequence[Tensor], epochs: int, seed: int) -> list[float]:
    """Trains a head on each matrix of features, and returns their test accuracies. They share start and masks."""
    torch.manual_seed(seed)
    heads = len(features)
    train_labels, val_labels, test_labels = (problem.labels[nodes] for nodes in problem.split)
    train_x = torch.stack([x[problem.split.train] for x in features])  # (heads, nodes, features)
    val_x = torch.stack([x[problem.split.val] for x in features])
    initial = nn.Linear(train_x.shape[2], problem.graph.num_classes).to(train_x.device)
    weight = initial.weight.detach().repeat(heads, 1, 1).requires_grad_()  # (heads, classes, features)
    bias = initial.bias[:, None].detach().repeat(heads, 1, 1).requires_grad_()
    optimizer = torch.optim.Adam([weight, bias], lr=LEARNING_RATE, weight_decay=WEIGHT_DECAY, fused=True)

    dropped = torch.empty_like(train_x)
    most_correct = train_x.new_full((heads,), -1)
    best_weight = weight.detach().clone()
    best_bias = bias.detach().clone()
    for _ in range(epochs):
        optimizer.zero_grad()
        torch.mul(train_x, dropout_mask(train_x[0]), out=dropped)
        logits = torch.baddbmm(bias, weight, dropped.mT)
        # The sum of the heads' losses gives each head the gradient that it would get alone.
        loss = F.cross_entropy(logits, train_labels.expand(heads, -1)) * heads
        loss.backward()
        optimizer.step()
        with torch.no_grad():
            predicted = torch.baddbmm(bias, weight, val_x.mT).max(1).indices
            correct = (predicted == val_labels).sum(1)
            improved = correct > most_correct
            most_correct = correct.maximum(most_correct)
            best_weight[improved] = weight[improved]
            best_bias[improved] = bias[improved]

    accuracies = []
    for x, head_weight, head_bias in zip(features, best_weight, best_bias, strict=True):
        accuracies.append(accuracy(x[problem.split.test] @ head_weight.T + head_bias.T, test_labels))
    return accuracies
