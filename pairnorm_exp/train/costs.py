"""What the steps around a trainer cost, and a layered model. `scripts/benchmark memory` checks the bytes.

Seconds are of one core. Bytes are upper bounds for the built-in components, and a guess for a plug-in.
"""

from typing import Any

from torch import nn

from ..measures import smoothness
from ..plan.config import Component
from ..plan.trial import Trial
from .fast import stacked
from .fast.passes import REACH_BYTES
from .interface import Cost, Shape

_HOLES = 1.5  # malloc leaves holes between the tensors that autograd keeps
# Tensors of a layer's size that autograd keeps for each layer.
_OF_MODEL = {"GCN": 2, "MLP": 2, "GAT": 2.5, "SAGE": 4.5, "GCNII": 5, "SGC": 1, "DGI": 8, "GMNN": 3}
_OF_NORM = {"NoNorm": 0, "PairNorm": 1, "PairNormSI": 1, "MeanNorm": 1.5, "BatchNorm": 2, "LayerNorm": 2}
_OF_NORM |= {"ContraNorm": 4, "GraphNormv2": 4}
_OF_JUMP = {None: 0, "max": 4, "cat": 5}
_OTHER_MODEL, _OTHER_NORM, _LSTM = 6, 3, 16
# Feature matrices alive at once, and sparse products over them.
_FILLINGS = {"mean": (1.5, 0), "neighbor_mean": (5, 2), "feature_propagation": (3, 40), "pcfi": (12, 200)}
_FILLINGS |= {"fisf": (6, 200)}


def propagation_seconds(shape: Shape, width: int) -> float:
    return width * (shape.entries * 1.2e-10 + shape.nodes * 1e-9)


def filling(shape: Shape, impute: Component) -> Cost:
    matrices, products = _FILLINGS.get(_name(impute), _FILLINGS["pcfi"])
    products = steps if isinstance(steps := impute.options.get("steps"), int) else products
    seconds = (products + 3) * propagation_seconds(shape, shape.features)
    seconds *= 2 if _name(impute) == "fisf" else 1
    if _name(impute) == "pcfi":
        side = min(shape.nodes, shape.features)
        return Cost(seconds + shape.cells * side / 2e10, 4 * (matrices * shape.cells + side**2))
    return Cost(seconds, 4 * (matrices * shape.cells + 4 * shape.nodes * min(shape.features, 128)))


def measures(shape: Shape, width: int) -> Cost:
    """Of a representation of this width."""
    seconds = width * (shape.entries * 6e-9 + shape.nodes * 3e-8)
    for count, length in ((shape.nodes, width), (width, shape.nodes)):
        exact = smoothness.is_exact(count, length)
        seconds += count**2 * (length * 4e-11 + 2e-9) if exact else smoothness.SAMPLED_PAIRS * length * 8e-9
    side = min(shape.nodes, width)  # of the Gram matrix behind the effective rank
    seconds += side * (shape.nodes * width * 4e-11 + side**2 * 1.5e-10)
    held = max(16 * shape.nodes * width, 20 * side**2)
    return Cost(seconds, held + 48 * min(shape.entries * width, smoothness.BLOCK_CELLS))


def layered(shape: Shape, trial: Trial, sample: nn.Module) -> Cost:
    options, depth = trial.model.options, trial.depth
    name = _name(trial.model) if trial.model.built_in and "conv" not in options else ""
    own = 64 if name != "SGC" else shape.classes if options.get("norm_on") == "logits" else shape.features
    width = _number(options, "hidden", _number(options, "hidden_channels", own))
    heads, jump, layer = _number(options, "heads", 0), options.get("jumping_knowledge"), shape.nodes * width
    norm = _OF_NORM.get(_name(trial.norm), _OTHER_NORM) + 1.2 * _number(trial.norm.options, "groups", 0)
    weights = 0 if name == "SGC" else width * (shape.features + shape.classes + depth * width)
    inputs = shape.cells if shape.nonzeros == shape.cells or name == "SAGE" else 2 * shape.nonzeros
    first = inputs * (width * 8e-11 + 2e-9)
    per_layer = (1 + 0.8 * bool(heads)) * (layer * width * 4e-11 + 2 * propagation_seconds(shape, width))
    last = 3 * propagation_seconds(shape, shape.classes)
    epochs = min(trial.train.epochs, 4 * (trial.train.patience or trial.train.epochs))

    # Without kernels, autograd keeps each step between two layers and, under attention, two rows per edge. A dropout
    # mask passes through three tensors of 64-bit numbers.
    per_edge = 2 * width + 8 * heads if heads else 0
    on_gpu = 4 * (depth * ((4 + max(norm, 1)) * layer + shape.entries * per_edge) + 8 * shape.cells + 4 * weights)
    kept: float
    if stacked.takes(sample, trial.train):
        kept = depth * ((1 + bool(heads) + bool(options.get("residual"))) * layer + 2 * shape.entries * heads)
        memory = 4.0 * (kept + 8 * layer + 6 * shape.nodes * (shape.classes + 8) + inputs + 7 * weights)
        seconds = epochs * (2e-4 + first + (depth - 1) * per_layer + last)
        return Cost(seconds, memory + REACH_BYTES * shape.entries, on_gpu, width=width)

    if name == "APPNP":  # its depth counts propagations of the logits
        kept = (4 + norm) * layer + depth * (2 * shape.entries + 2 * shape.nodes * shape.classes)
        hidden = per_layer + depth * (last + 1e-4)
    else:
        tensors = _OF_MODEL.get(name, _OTHER_MODEL) + norm + 2 * bool(options.get("residual"))
        tensors += 3 * bool(options.get("initial_residual"))
        if options.get("linear_residual"):
            tensors, weights, first = tensors + 2, 2 * weights, 2 * first
        if jump in ("max", "cat", None):
            tensors += _OF_JUMP[jump]
        else:  # an LSTM whose own width grows with the depth
            tensors, weights = tensors + _LSTM * depth, weights + 4 * (depth * width) ** 2
        kept = (depth + (name == "SGC")) * (tensors * layer + 4 * shape.entries * heads)
        hidden = max(depth - 1, 0) * (per_layer + tensors * (layer * 3e-9 + 5e-5))
    if _name(trial.norm) == "ContraNorm":
        hidden += max(depth - 1 + 2 * (name == "SGC"), 0) * shape.nodes**2 * (width * 2e-10 + 5e-9)
    if not name:  # torch_geometric's layers make a message for each edge, some of them from the whole input
        kept, hidden = kept + 3 * depth * shape.entries * width, hidden + depth * shape.entries * width * 6e-9
    passing = (6 + 2 * norm) * layer + 8 * shape.nodes * shape.classes + (4 if name == "SAGE" else 1.5) * inputs
    passing += 60 * shape.nodes * _number(trial.norm.options, "eigenvectors", 0)  # the solver's blocks
    thinned = 250 * shape.entries * bool(options.get("drop_edge"))
    memory = 4 * (_HOLES * kept + passing + 7 * weights) + thinned + 16 * shape.entries * heads
    return Cost(epochs * (1e-3 + first + hidden + last + thinned * 1e-9), memory, on_gpu, width=width)


def _name(component: Component) -> str:
    return component.target.rpartition(".")[2]


def _number(options: dict[str, Any], key: str, default: int) -> int:
    return value if isinstance(value := options.get(key), int) else default
