"""What a built-in model holds while it trains. `train/memory.py` turns that into a bound of its memory."""

from typing import NamedTuple


class Footprint(NamedTuple):
    """A coarse count of numbers, which a model's `footprint(shape, depth)` gives. Its norms have their own."""

    width: int  # of a layer
    tensors: float = 0  # of the shape (nodes, width), which autograd keeps for each layer
    per_edge: float = 0  # what it keeps for each layer and entry of Â
    heads: int = 0  # of attention
    columns: float = 0  # what it holds for each node beside its layers, such as a table of inputs
