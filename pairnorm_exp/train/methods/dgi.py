"""Deep Graph Infomax (Veličković et al., 2019), followed by a linear head."""

import copy
from functools import partial
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch_geometric.nn import DeepGraphInfomax

from ...data import Graph
from ...kernels import progress
from ...kernels.randomness import thread_generator
from ...nn.functional import input_dropout
from ...nn.models import check_depth
from ...nn.norms import NormFactory, no_norm
from ...plan.config import Training
from ...plan.costs import Footprint, Shape
from ...plan.values import Size
from ..best_epoch import BestEpoch, nan_unless_finite
from ..interface import Fit, NotFinite, Procedure, State
from .logistic import Linear, logistic_regression


class _Encoder(nn.Module):
    def __init__(self, widths: list[int], norm: NormFactory) -> None:
        super().__init__()
        self.linears = nn.ModuleList(nn.Linear(width_in, width_out) for width_in, width_out in pairwise(widths))
        self.after = nn.ModuleList(nn.Sequential(norm(width), nn.PReLU()) for width in widths[1:])

    def reset_parameters(self) -> None:
        for linear in self.linears:
            nn.init.xavier_uniform_(linear.get_parameter("weight"))
            nn.init.zeros_(linear.get_parameter("bias"))

    def forward(self, graph: Graph, order: Tensor | None) -> Tensor:
        """Returns the embedding. `order` shuffles the rows of X·W, which equals shuffling X and keeps X sparse."""
        h = input_dropout(graph.features, graph, 0)
        for number, (linear, after) in enumerate(zip(self.linears, self.after, strict=True)):
            z = h @ linear.get_parameter("weight").T
            if number == 0 and order is not None:
                z = z.index_select(0, order)
            embedding = after(graph.adjacency.multiply(z, bias=linear.get_parameter("bias")))
            h = embedding
        return embedding


def _summary(embedding: Tensor, *_: object) -> Tensor:
    return embedding.mean(0).sigmoid()


def _corrupt(graph: Graph, order: None) -> tuple[Graph, Tensor]:
    """Returns the encoder's arguments with a random order. It may replace only arguments that were passed."""
    return graph, torch.randperm(graph.num_nodes, generator=thread_generator()).to(graph.device)


class DGI(Procedure):
    """Its `depth` is the encoder's. The encoder sees no label, and stops on its own loss after `train.patience`."""

    threadsafe = sparse_input = True

    def __init__(
        self, features: int, classes: int, depth: int, norm: NormFactory = no_norm, hidden: Size = 512
    ) -> None:
        super().__init__()
        check_depth(depth)
        self.hidden = hidden
        encoder = _Encoder([features] + [hidden] * depth, norm)
        self.infomax = DeepGraphInfomax(hidden, encoder, summary=_summary, corruption=_corrupt)

    def fit(self, graph: Graph, settings: Training, select_by: str) -> Fit:
        optimizer = torch.optim.Adam(self.parameters(), lr=settings.lr, weight_decay=settings.weight_decay, fused=True)
        best = BestEpoch[tuple[Tensor, State]](settings.patience)
        for epoch in range(1, settings.epochs + 1):
            optimizer.zero_grad()
            real, shuffled, summary = self.infomax(graph, None)
            loss = self.infomax.loss(real, shuffled, summary)
            best.offer_tensor(epoch, nan_unless_finite(-loss, loss), keep=partial(self._snapshot, real))
            progress.report_epoch(epoch, settings.epochs)
            if best.is_over:
                break
            loss.backward()
            optimizer.step()
        best.catch_up()
        if best.has_failed:
            raise NotFinite
        embedding, weights = best.kept
        # The paper's head has no penalty. At unit size ours hardly bites, whatever the features' scale.
        size = embedding.std().clamp(min=1e-12)
        head = logistic_regression(embedding / size, graph)
        state = weights | {"head.weight": head.weight / size, "head.bias": head.bias}
        return best.to_fit(head(embedding / size), representation=embedding, state=state)

    def _snapshot(self, embedding: Tensor) -> tuple[Tensor, State]:
        return embedding.detach(), copy.deepcopy(self.infomax.encoder.state_dict())

    def predict(self, state: State, graph: Graph) -> Tensor:
        encoder = self.infomax.encoder.train()  # the head was fitted to an embedding in this mode
        encoder.load_state_dict({name: value for name, value in state.items() if not name.startswith("head.")})
        head = Linear(state["head.weight"], state["head.bias"])
        return head(encoder(graph, None))

    def footprint(self, shape: Shape, depth: int) -> Footprint:
        return Footprint(self.hidden, tensors=8)
