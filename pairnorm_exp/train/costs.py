"""Turns a network's footprint into time and memory, and gives the cost of the measures of smoothness.

Every method states its own bound: a network through `footprint`, and any other method through `cost`. The constants
for time are seconds of one core, from rough measurements.
"""

from dataclasses import replace

from torch import nn

from ..measures import smoothness
from ..nn.footprint import Footprint, Network
from ..nn.wiring import is_norm
from ..plan.costs import FLOAT_BYTES, Cost, Shape
from ..plan.large_graphs import batches_per_epoch
from ..plan.task import Method

GPU_LAG = 8  # the epochs for which a GPU runs on before their scores are read

_MALLOC_HOLES = 1.5  # malloc leaves holes between the tensors that autograd keeps
COPIES_OF_WEIGHTS = 7  # the weights, their gradients, Adam's two moments, the best epoch's, and two passing copies
_BLOCKS_IN_THE_HEAP = 4  # the measures work on one block at a time, but malloc keeps some that were freed
_USUAL_WIDTH = 64
_DENSER_IN_A_BATCH = 4  # nodes with many edges are drawn more often
_SAMPLER_BYTES = 40  # for each entry of Â: the matrix A, in torch's form and in scipy's, and a batch's rows of it
_BATCH_BYTES = 200  # for each entry of a batch's Â, while it is cut out, sorted and transposed
_SAMPLING_SLOWDOWN = 2  # drawing a batch takes about as long as training on it


def of_network(shape: Shape, method: Method, sample: nn.Module, footprint: Footprint | None = None) -> Cost:
    """Returns the cost of training a network with autograd.

    Args:
        sample: the method's model at a small depth.
        footprint: the network's footprint, if it is not to be asked of the sample.
    """
    footprint = footprint or _footprint(shape, method, sample)
    norm = _first_norm(sample)
    norm_tensors = _kept_tensors(norm, footprint.width)
    layer = shape.nodes * footprint.width
    inputs = shape.cells if footprint.dense_input else input_values(shape)

    for_nodes = shape.nodes * footprint.per_node + footprint.layers * norm_tensors * layer
    for_edges = shape.entries * footprint.per_edge
    copies_of_inputs = 4 if footprint.dense_input else 1.5
    in_passing = (6 + 2 * norm_tensors) * layer + 8 * shape.nodes * shape.classes + copies_of_inputs * inputs
    memory = _MALLOC_HOLES * (for_nodes + for_edges) + in_passing + COPIES_OF_WEIGHTS * footprint.weights

    # Without kernels, autograd keeps each step between two layers, and a dropout mask takes three 64-bit tensors.
    unfused = 2 * footprint.layers * layer + shape.entries * footprint.per_edge_on_gpu + 8 * shape.cells
    gpu_memory = for_nodes + for_edges + unfused + 4 * footprint.weights + GPU_LAG * shape.nodes * shape.classes

    per_epoch = 1e-3 + product_seconds(shape, footprint) + 3e-9 * (for_nodes + for_edges) + 2e-4 * footprint.layers
    if getattr(norm, "compares_all_pairs", False):
        per_epoch += footprint.layers * shape.nodes**2 * (footprint.width * 2e-10 + 5e-9)
    return Cost(
        core_seconds=expected_epochs(method) * per_epoch,
        memory=FLOAT_BYTES * memory,
        gpu_memory=FLOAT_BYTES * gpu_memory,
        width=footprint.width,
    )


def of_network_in_batches(shape: Shape, method: Method, sample: nn.Module, batch_nodes: int) -> Cost:
    """Returns the cost of training a network on subgraphs, and of evaluating it on the whole graph."""
    share = batch_nodes / shape.nodes
    entries = min(shape.entries, int(_DENSER_IN_A_BATCH * share * shape.entries))
    is_dense = shape.nonzeros == shape.cells
    nonzeros = batch_nodes * shape.features if is_dense else int(share * shape.nonzeros)
    batch = shape._replace(nodes=batch_nodes, entries=entries, nonzeros=nonzeros)
    training = of_network(batch, method, sample)

    footprint = _footprint(shape, method, sample)
    layer = shape.nodes * footprint.width
    all_layers = shape.nodes * footprint.per_node + shape.entries * footprint.per_edge
    at_once = all_layers if footprint.keeps_all_layers else all_layers / max(footprint.layers, 1)
    in_passing = (2 + _kept_tensors(_first_norm(sample), footprint.width)) * layer + 8 * shape.nodes * shape.classes
    evaluation = FLOAT_BYTES * (at_once + in_passing + 2 * footprint.weights)
    on_gpu = evaluation + FLOAT_BYTES * shape.entries * footprint.per_edge_on_gpu / max(footprint.layers, 1)
    training_seconds = _SAMPLING_SLOWDOWN * batches_per_epoch(shape.nodes, batch_nodes) * training.core_seconds
    evaluation_seconds = expected_epochs(method) * product_seconds(shape, footprint) / 2
    return Cost(
        core_seconds=training_seconds + evaluation_seconds,
        memory=training.memory + evaluation + _SAMPLER_BYTES * shape.entries + _BATCH_BYTES * entries,
        gpu_memory=(training.gpu_memory or 0) + on_gpu,
        width=footprint.width,
    )


def _first_norm(sample: nn.Module) -> nn.Module | None:
    return next((module for module in sample.modules() if is_norm(module)), None)


def input_values(shape: Shape) -> int:
    """Returns how many numbers the features take. A sparse matrix holds a position beside each value."""
    return shape.cells if shape.nonzeros == shape.cells else 2 * shape.nonzeros


def product_seconds(shape: Shape, footprint: Footprint) -> float:
    """Returns the time of one epoch's dense and sparse matrix products."""
    width = footprint.width
    first = input_values(shape) * (width * 8e-11 + 2e-9)
    hidden = shape.nodes * width * min(width, footprint.weights / width) * 4e-11 + 2 * shape.propagation_seconds(width)
    last = 3 * shape.propagation_seconds(shape.classes)
    return first + max(footprint.layers - 1, 0) * hidden + last


def expected_epochs(method: Method) -> int:
    """Guesses the number of epochs. Early stopping tends to end training within a few times its patience."""
    if method.train.patience is None:
        return method.train.epochs
    return min(method.train.epochs, 4 * method.train.patience)


def _footprint(shape: Shape, method: Method, sample: nn.Module) -> Footprint:
    """Returns a built-in network's own footprint. A plug-in's is a guess: layers that make a message for each edge."""
    if isinstance(sample, Network) and method.model.built_in:
        return sample.footprint(shape, method.depth)
    options = method.model.options
    width = options.get("hidden", options.get("hidden_channels"))
    if not isinstance(width, int):
        width = _USUAL_WIDTH
    stack = Footprint.of_stack(shape, width, method.depth, tensors=6)
    return replace(stack, per_edge=3 * method.depth * width)


def _kept_tensors(norm: nn.Module | None, width: int) -> float:
    """Returns how many tensors of a layer's size autograd keeps for one call of the norm.

    A norm that does not say gets three, and more the more parameters it has for each column.
    """
    if norm is None:
        return 0
    parameters = sum(parameter.numel() for parameter in norm.parameters() if not nn.parameter.is_lazy(parameter))
    return getattr(norm, "kept_tensors", max(3, parameters / (2 * width)))


def of_measures(shape: Shape, width: int) -> Cost:
    """Returns the cost of measuring the smoothness of a representation of this width."""
    seconds = width * (shape.entries * 6e-9 + shape.nodes * 3e-8)
    for count, length in ((shape.nodes, width), (width, shape.nodes)):  # the rows, and then the columns
        if smoothness.is_exact(count, length):
            seconds += count**2 * (length * 4e-11 + 2e-9)
        else:
            seconds += smoothness.SAMPLED_PAIRS * length * 8e-9
    gram_side = min(shape.nodes, width)  # of the Gram matrix behind the effective rank
    seconds += gram_side * (shape.nodes * width * 4e-11 + gram_side**2 * 1.5e-10)
    whole_matrices = max(16 * shape.nodes * width, 20 * gram_side**2)
    blocks = 48 * min(shape.entries * width, _BLOCKS_IN_THE_HEAP * smoothness.BLOCK_CELLS)
    return Cost(seconds, whole_matrices + blocks)
