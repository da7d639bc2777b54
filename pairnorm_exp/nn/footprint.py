"""What a network holds in memory while it trains. Each built-in network states its own bound."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

from torch import nn

from ..plan.costs import Shape


@dataclass(frozen=True)
class Footprint:
    """A coarse upper bound for one forward pass, counted in numbers. It leaves out the norms, which have their own."""

    width: int  # of a hidden layer
    layers: int  # of that width, each with a propagation and a norm
    weights: int
    per_node: float  # what autograd keeps for each node, over all layers
    per_edge: float = 0  # the same for each entry of Â
    per_edge_on_gpu: float = 0  # what it keeps besides where there are no kernels
    dense_input: bool = False  # whether the features are made dense, and the first layer keeps copies of them
    keeps_all_layers: bool = False  # whether it holds them in evaluation too, and not one at a time

    @classmethod
    def of_stack(cls, shape: Shape, width: int, depth: int, tensors: float) -> "Footprint":
        """Returns the footprint of `depth` layers, each of which keeps so many tensors of the shape (nodes, width)."""
        weights = width * (shape.features + shape.classes + depth * width)
        return cls(width=width, layers=depth, weights=weights, per_node=depth * tensors * width)

    def with_attention(self, heads: int) -> "Footprint":
        """Adds each layer's attention weights. Without the kernel, autograd also keeps two rows for each edge."""
        per_edge = self.per_edge + 4 * (self.layers + 1) * heads
        return replace(self, per_edge=per_edge, per_edge_on_gpu=self.layers * (2 * self.width + 4 * heads))


class Network(nn.Module, ABC):
    """A built-in model that the training loop trains. It is called as `model(x, graph)`, and returns the logits."""

    @abstractmethod
    def footprint(self, shape: Shape, depth: int) -> Footprint:
        """Returns the footprint that this network would have at the given depth."""
