"""The script of a user who has profiled, in stock torch, under the same protocol.

Sparse input with dropout on its values, masks from raw random bits, cached transposes, fused Adam, `embedding_bag` for
every sparse product (it beats torch's CSR product), and all SGC heads of a seed in one batched product.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pairnorm_exp.data.prepare import Problem

from .baseline import DROPOUT, HIDDEN


def mask(like: Tensor) -> Tensor:
    """0 or 1 / (1 - p), from one random byte per value."""
    words = torch.empty(like.numel() // 8 + 1, dtype=torch.int64, device=like.device).random_(-(2**63), None)
    kept = words.view(torch.uint8)[: like.numel()].view(like.shape).ge_(round(256 * DROPOUT))
    return kept.float().mul_(1 / (1 - DROPOUT))


class Csr:
    def __init__(self, rows: Tensor, columns: Tensor, values: Tensor, shape: Sequence[int]) -> None:
        def starts(ordered: Tensor, count: int) -> Tensor:
            return torch.searchsorted(ordered, torch.arange(count, device=rows.device))

        self.rows, self.columns, self.values, self.order = rows, columns, values, columns.argsort(stable=True)
        self.starts = starts(rows.contiguous(), shape[0])
        self.transposed = rows[self.order], starts(columns[self.order], shape[1]), values[self.order]


class Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, a: Csr, values: Tensor, x: Tensor) -> Tensor:
        ctx.a, ctx.values, ctx.x = a, values.detach(), x.detach()
        return F.embedding_bag(a.columns, ctx.x, a.starts, mode="sum", per_sample_weights=ctx.values)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor | None, Tensor]:
        a, grad, for_values = ctx.a, grad.contiguous(), None
        columns, starts, values = a.transposed
        if ctx.values.data_ptr() != a.values.data_ptr():
            values = ctx.values.index_select(0, a.order)
        if ctx.needs_input_grad[1]:
            for_values = torch.ops.aten._embedding_bag_per_sample_weights_backward(
                grad, ctx.x, a.columns, a.starts, a.rows, 0
            )
        return None, for_values, F.embedding_bag(columns, grad, starts, mode="sum", per_sample_weights=values)


class Deep(nn.Module):
    """GCN or one-head GAT, with PairNorm-SI."""

    def __init__(self, model: str, widths: Sequence[int]) -> None:
        super().__init__()
        self.attends, self.weights, self.others = model == "gat", nn.ParameterList(), nn.ParameterList()
        for a, b in pairwise(widths):
            if self.attends:
                self.weights.append(nn.init.xavier_normal_(torch.empty(a, b), gain=2**0.5))
                self.others.append(torch.randn(2, b) * 2 / (1 + 2 * b) ** 0.5)
            else:
                self.weights.append(torch.empty(a, b).uniform_(-(b**-0.5), b**-0.5))
                self.others.append(torch.empty(b).uniform_(-(b**-0.5), b**-0.5))

    def dropout(self, x: Tensor) -> Tensor:
        return x * mask(x) if self.training else x

    def attend(self, a: Csr, h: Tensor, score: Tensor) -> Tensor:
        receiving, sending = score @ h.T
        logits = F.leaky_relu(receiving.index_select(0, a.rows) + sending.index_select(0, a.columns), 0.2)
        zeros = h.new_zeros(len(h))
        top = zeros.scatter_reduce(0, a.rows, logits.detach(), "amax", include_self=False)
        weights = (logits - top.index_select(0, a.rows)).exp()
        weights = weights / zeros.index_add(0, a.rows, weights).index_select(0, a.rows)
        return Product.apply(a, self.dropout(weights), h)

    def forward(self, x: Csr | Tensor, a: Csr) -> Tensor:
        for i, (weight, other) in enumerate(zip(self.weights, self.others, strict=True), 1):
            h = Product.apply(x, self.dropout(x.values), weight) if isinstance(x, Csr) else self.dropout(x) @ weight
            x = h = self.attend(a, h, other) if self.attends else Product.apply(a, a.values, h) + other
            if i < len(self.weights):
                h = h - h.mean(0)
                h = h * (torch.linalg.vecdot(h, h)[:, None] + 1e-6).rsqrt()
                x = F.elu(h) if self.attends else h.relu_()
        return h


def deep(problem: Problem, model: str, depth: int, epochs: int, seed: int) -> float:
    """Test accuracy at the first epoch with the best validation accuracy."""
    torch.manual_seed(seed)
    graph, (train, val, test), y = problem.graph, problem.split, problem.labels
    rows, columns = graph.x.nonzero().T.contiguous()
    x = Csr(rows, columns, graph.x[rows, columns], graph.x.shape)
    a = Csr(graph.adjacency.rows, graph.adjacency.columns, graph.adjacency.values, graph.adjacency.shape)
    net = Deep(model, [graph.x.shape[1], *[HIDDEN] * (depth - 1), graph.num_classes]).to(y.device)
    optimizer, top = torch.optim.Adam(net.parameters(), lr=0.005, weight_decay=5e-4, fused=True), -1
    for _ in range(epochs):
        optimizer.zero_grad()
        F.cross_entropy(net.train()(x, a)[train], y[train]).backward()
        optimizer.step()
        with torch.no_grad():
            logits = net.eval()(x, a)
        if (right := int((logits[val].argmax(1) == y[val]).sum())) > top:
            top, best = right, logits
    return float((best[test].argmax(1) == y[test]).float().mean())


def sgc_heads(problem: Problem, features: Sequence[Tensor], epochs: int, seed: int) -> list[float]:
    """The test accuracy of a head on each matrix of features. They share their start and their masks."""
    torch.manual_seed(seed)
    y = [problem.labels[nodes] for nodes in problem.split]
    train, val = (torch.stack([x[nodes] for x in features]) for nodes in problem.split[:2])
    head = nn.Linear(train.shape[2], problem.graph.num_classes).to(train.device)
    weight, bias = (p.detach().repeat(len(train), 1, 1).requires_grad_() for p in (head.weight, head.bias[:, None]))
    optimizer = torch.optim.Adam([weight, bias], lr=0.005, weight_decay=5e-4, fused=True)
    top, kept = torch.full_like(train[:, 0, 0], -1), torch.empty_like(train)
    best_weight, best_bias = weight.detach().clone(), bias.detach().clone()
    for _ in range(epochs):
        optimizer.zero_grad()
        logits = torch.baddbmm(bias, weight, torch.mul(train, mask(train[0]), out=kept).mT)
        (F.cross_entropy(logits, y[0].expand(len(train), -1)) * len(train)).backward()
        optimizer.step()
        with torch.no_grad():
            right = (torch.baddbmm(bias, weight, val.mT).max(1).indices == y[1]).sum(1)
            better, top = right > top, right.maximum(top)
            best_weight[better], best_bias[better] = weight[better], bias[better]
    heads = zip(features, best_weight, best_bias, strict=True)
    return [float(((x[problem.split.test] @ w.T + b.T).argmax(1) == y[2]).float().mean()) for x, w, b in heads]
