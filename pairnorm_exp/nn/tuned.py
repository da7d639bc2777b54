"""GCN, GraphSAGE and GAT as in Luo, Shi and Wu, "Classic GNNs are Strong Baselines" (NeurIPS 2024).

Each computes `depth` times [convolution, norm, ReLU, dropout] at the hidden width, and then a linear map. The weights
start as those of torch_geometric's layers do, which the paper uses.
"""

from torch import Tensor, nn

from ..data import Graph
from ..plan.costs import Footprint, Shape
from .attention import GraphAttention
from .functional import Features
from .layers import Dense, GraphConv
from .models import Stack


class TunedGCN(Stack):
    """Its convolution is Â · X · W + b."""

    sparse_input = threadsafe = has_linear_head = True

    def layer(self, width_in: int, width_out: int, last: bool) -> nn.Module:
        convolution = GraphConv(width_in, width_out)
        nn.init.xavier_uniform_(convolution.weight)
        nn.init.zeros_(convolution.bias)
        return convolution


class MeanConv(nn.Module):
    """Adds a linear map of a node's own row to another of the mean over its neighbours and itself."""

    def __init__(self, width_in: int, width_out: int) -> None:
        super().__init__()
        self.around = Dense(width_in, width_out)
        self.own = nn.Linear(width_in, width_out, bias=False)

    def forward(self, x: Features, graph: Graph) -> Tensor:
        h = self.around(x)  # a mean commutes with the map, bias and all, and the mapped rows are mostly narrower
        mean = (graph.links.multiply(h) + h) / (graph.degree[:, None] + 1)
        return mean + x @ self.own.weight.T


class TunedSAGE(Stack):
    """Its convolution is GraphSAGE's, on the graph with self-loops."""

    sparse_input = threadsafe = has_linear_head = True
    kept_tensors = 4.5

    def layer(self, width_in: int, width_out: int, last: bool) -> nn.Module:
        return MeanConv(width_in, width_out)


class TunedGAT(Stack):
    """Its convolution is attention with one head, no bias and no dropout of the attention weights."""

    sparse_input = threadsafe = has_linear_head = True
    kept_tensors = 2.5

    def layer(self, width_in: int, width_out: int, last: bool) -> nn.Module:
        attention = GraphAttention(width_in, width_out, heads=1, dropout=0.0)
        nn.init.xavier_uniform_(attention.weight)
        bound = (6 / (1 + width_out)) ** 0.5  # Xavier's, for each of the two (1, width) vectors
        nn.init.uniform_(attention.score, -bound, bound)
        return attention

    def footprint(self, shape: Shape, depth: int) -> Footprint:
        return super().footprint(shape, depth)._replace(heads=1)
