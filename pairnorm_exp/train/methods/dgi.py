"""Deep Graph Infomax (Veličković et al., 2019), then a linear head."""

import copy
import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch_geometric.nn import DeepGraphInfomax

from ...data import Graph
from ...kernels.randomness import thread_generator
from ...nn.footprint import Footprint
from ...nn.functional import input_dropout
from ...nn.models import NormFactory, check_depth, no_norm
from ...plan.config import Training
from ...plan.trial import Trial
from ...plan.values import Size
from .. import costs
from ..interface import Cost, Fit, NotFinite, Shape, State
from .logistic import Linear, logistic_regression


class _Encoder(nn.Module):
    def __init__(self, widths: list[int], norm: NormFactory) -> None:
        super().__init__()
        self.linears = nn.ModuleList(nn.Linear(a, b) for a, b in pairwise(widths))
        self.after = nn.ModuleList(nn.Sequential(norm(width), nn.PReLU()) for width in widths[1:])

    def reset_parameters(self) -> None:
        for name, parameter in self.linears.named_parameters():
            (nn.init.xavier_uniform_ if name.endswith("weight") else nn.init.zeros_)(parameter)

    def forward(self, graph: Graph, order: Tensor | None) -> Tensor:
        """`order` shuffles the features. Shuffling X·W instead is the same, and keeps X sparse."""
        h = input_dropout(graph.features, graph, 0)
        for linear, after in zip(self.linears, self.after, strict=True):
            z = h @ linear.get_parameter("weight").T
            z, order = z if order is None else z.index_select(0, order), None
            h = out = after(graph.adjacency.multiply(z, bias=linear.get_parameter("bias")))
        return out


class DGI(nn.Module):
    """`depth` is the encoder's. Training sees no label, and stops on its own loss after `train.patience`."""

    trainer, threadsafe, sparse_input = "procedure", True, True

    def __init__(
        self, features: int, classes: int, depth: int, norm: NormFactory = no_norm, hidden: Size = 512
    ) -> None:
        super().__init__()
        check_depth(depth)
        self.hidden = hidden
        self.infomax = DeepGraphInfomax(
            hidden,
            _Encoder([features] + [hidden] * depth, norm),
            summary=lambda h, *_: h.mean(0).sigmoid(),
            corruption=lambda graph, _: (
                graph,
                torch.randperm(graph.num_nodes, generator=thread_generator()).to(graph.device),
            ),
        )

    def fit(self, graph: Graph, settings: Training, select_by: str) -> Fit:
        optimizer = torch.optim.Adam(self.parameters(), lr=settings.lr, weight_decay=settings.weight_decay, fused=True)
        best, best_epoch, h = math.inf, 0, torch.empty(0)
        for epoch in range(1, settings.epochs + 1):
            optimizer.zero_grad()
            real, shuffled, summary = self.infomax(graph, None)  # the corruption may replace only what is passed
            loss = self.infomax.loss(real, shuffled, summary)
            if not loss.isfinite():
                raise NotFinite
            if loss.item() < best:
                best, best_epoch, h = loss.item(), epoch, real.detach()
                weights = copy.deepcopy(self.infomax.encoder.state_dict())
            if epoch - best_epoch == settings.patience:
                break
            loss.backward()
            optimizer.step()
        # The paper's head has no penalty. At unit size ours hardly bites, whatever the features' scale.
        size = h.std().clamp(min=1e-12)
        head = logistic_regression(h / size, graph)
        state = weights | {"head.weight": head.weight / size, "head.bias": head.bias}
        return Fit(head(h / size), best_epoch, h, state=state)

    def predict(self, state: State, graph: Graph) -> Tensor:
        self.infomax.encoder.load_state_dict({name: one for name, one in state.items() if not name.startswith("head.")})
        return Linear(state["head.weight"], state["head.bias"])(self.infomax.encoder(graph, None))

    def cost(self, shape: Shape, trial: Trial) -> Cost:
        return costs.of_network(shape, trial, self, Footprint.of_stack(shape, self.hidden, trial.depth, tensors=8))
