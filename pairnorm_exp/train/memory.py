"""Gives a coarse upper bound of a job's memory, in bytes. `scripts/benchmark memory` sets it beside measured peaks."""

from dataclasses import dataclass
from typing import Any

from torch import nn

from ..data.dataset import Dataset
from ..data.impute import adds_columns, copies_made_by
from ..data.matrix import is_sparse
from ..data.missing import traits_of
from ..data.prepare import has_scoring_graph
from ..kernels.sparse import Sparse
from ..nn.wiring import is_norm
from ..plan.costs import FLOAT_BYTES, GIB, Footprint, Shape
from ..plan.task import Method
from ..plan.trial import NO_IMPUTATION, Trial
from .capabilities import capabilities_of

COPIES_OF_WEIGHTS = 7  # the weights, their gradients, Adam's two moments, the best epoch's, and two passing copies
_LIBRARIES = 0.75 * GIB  # torch, torch_geometric, LightGBM and matplotlib, and numba while it compiles
_MALLOC_HOLES = 1.5  # malloc leaves holes between the tensors that autograd keeps
_DENSER_IN_A_BATCH = 4  # nodes with many edges are drawn more often
_USUAL_WIDTH = 64


@dataclass(frozen=True)
class DataBound:
    """What the dataset takes, and one seed's graph on its way to the model."""

    shape: Shape  # as the model sees it
    resident: float  # the libraries and the dataset
    graph: float  # once it is prepared, with any graph that the test nodes are scored on
    preparation: float  # what preparing it takes besides
    densifier: str | None  # the setting that makes sparse features dense, if one does


def of_data(dataset: Dataset, trial: Trial, reads_sparse: bool) -> DataBound:
    """Returns the bound for a trial's data. The numbers in it are bytes for each value, edge or node.

    Args:
        reads_sparse: whether training can do without a dense copy of sparse features.
    """
    shape = shape_for(dataset, trial)
    pattern = traits_of(trial.task.missing_pattern)
    is_filled = _is_filled(dataset, trial)
    stored_nonzeros = dataset.nonzeros if isinstance(dataset.features, Sparse) else 0
    densifier = _what_removes_zeros(dataset, trial) or (None if reads_sparse else f"model={trial.method.model.name}")

    stored = 20 * stored_nonzeros if stored_nonzeros else FLOAT_BYTES * shape.cells
    graph = 60 * shape.entries
    preparation = 50.0 * stored_nonzeros
    if densifier or not stored_nonzeros:
        graph += FLOAT_BYTES * shape.cells
    if shape.nonzeros < shape.cells:  # the sparse form, with its transpose
        graph += 100 * shape.nonzeros
    if dataset.has_gaps or is_filled or (trial.task.missing_rate and pattern.single_values):  # a flag for each value
        graph += shape.cells
        preparation += 3 * shape.cells
    if pattern.reads_values:
        preparation += FLOAT_BYTES * shape.cells + 0.1 * GIB
    filling = FLOAT_BYTES * copies_made_by(trial.method.impute, shape.features) * shape.cells if is_filled else 0
    return DataBound(
        shape=shape,
        resident=_LIBRARIES + stored + 20 * shape.entries + 100 * shape.nodes,
        graph=2 * graph if has_scoring_graph(dataset, trial.task.missing_pattern) else graph,
        preparation=preparation + max(60 * shape.entries, filling),  # the work on the edges is over before the filling
        densifier=densifier if stored_nonzeros else None,
    )


def shape_for(dataset: Dataset, trial: Trial) -> Shape:
    """Returns the sizes of the graph that the trial's model will get."""
    nodes, features = dataset.features.shape
    if adds_columns(trial.method.impute):
        features *= 2
    nonzeros = dataset.nonzeros
    pattern = traits_of(trial.task.missing_pattern)
    # Which values a pattern hides may depend on them, or come too late to make training cheaper.
    if not (pattern.reads_values or pattern.after_training):
        spared = len(dataset.splits[0].train) / nodes if pattern.spares_train else 0
        nonzeros = int(nonzeros * (1 - trial.task.missing_rate * (1 - spared)))
    if _what_removes_zeros(dataset, trial) or not is_sparse(nonzeros, nodes * features):
        nonzeros = nodes * features
    context = dataset.context
    shape = Shape(
        nodes=nodes,
        entries=dataset.edge_index.shape[1] + nodes,
        features=features,
        nonzeros=nonzeros,
        classes=dataset.outputs,
        train=len(dataset.splits[0].train),
        val=len(dataset.splits[0].val),
        relations=max(1, len(context.relations)),
        words=0 if context.words is None else context.words.nnz,
        has_times=context.times is not None,
    )
    return shape.with_sampled_labels(trial.method.train.sample_nodes)


def _is_filled(dataset: Dataset, trial: Trial) -> bool:
    has_gaps = trial.task.missing_rate > 0 or dataset.has_gaps
    return adds_columns(trial.method.impute) or (has_gaps and trial.method.impute != NO_IMPUTATION)


def _what_removes_zeros(dataset: Dataset, trial: Trial) -> str | None:
    if _is_filled(dataset, trial):
        return f"impute={trial.method.impute.name}"
    if trial.method.feature_norm == "standardize" and not dataset.binary:
        return "dataset.feature_norm=standardize"
    return None


def footprint_of(sample: Any, shape: Shape, method: Method) -> Footprint:
    """Returns a built-in model's own footprint. A plug-in's is a guess: layers that make a message for each edge."""
    if method.model.built_in and hasattr(sample, "footprint"):
        return sample.footprint(shape, method.depth)
    options = method.model.options
    width = options.get("hidden", options.get("hidden_channels"))
    if not isinstance(width, int):
        width = _USUAL_WIDTH
    return Footprint(width, tensors=6, per_edge=3 * width)


def of_training(shape: Shape, method: Method, sample: nn.Module, on_gpu: bool = False, diagnose: bool = False) -> float:
    """Returns the bound for training on the plain path, beside the graph. The sample is the model at a small depth."""
    can = capabilities_of(sample)
    width, tensors, per_edge, heads, columns = footprint_of(sample, shape, method)
    layers = 0 if can.propagates_once else max(method.depth, 1)  # that autograd goes through
    of_norm = _kept_by_norm(sample, width)
    tensors += of_norm
    per_edge += 4 * heads
    if method.train.penalty:  # it may hold each layer's output, and a few tensors that it makes of each
        tensors += 8
    if diagnose:  # it holds each layer's output, and its gradient
        tensors += 2
    if on_gpu:  # without kernels, autograd keeps each step between two layers, and for attention two rows for an edge
        tensors += 1.5
        per_edge += 2 * width if heads else 0

    batch_nodes = None if diagnose else method.train.batch_nodes  # a diagnosis takes gradients on the whole graph
    share = min(1, batch_nodes / shape.nodes) if batch_nodes else 1  # of the nodes, in one step
    entries_of_step = shape.entries * min(1, _DENSER_IN_A_BATCH * share)
    kept = layers * (share * shape.nodes * tensors * width + entries_of_step * per_edge)
    inputs = 1.5 * input_values(shape) if can.sparse_input and not on_gpu else 4 * shape.cells
    in_passing = shape.nodes * (columns + (6 + 2 * of_norm) * width + 8 * shape.classes) + shape.entries * per_edge
    # A batch is cut out of scipy's form of A, and is then sorted and transposed.
    sampling = 5 * shape.entries + 50 * entries_of_step if share < 1 else 0
    holes = 1 if on_gpu else _MALLOC_HOLES
    weights = COPIES_OF_WEIGHTS * weights_of(sample, width, layers)
    return FLOAT_BYTES * (holes * kept + share * inputs + in_passing + sampling + weights)


def weights_of(sample: nn.Module, width: int, layers: int) -> int:
    """Returns about how many weights the model has when it has so many more layers than the sample."""
    of_sample = _parameter_count(sample)
    return of_sample + layers * min(width**2, of_sample)


def input_values(shape: Shape) -> int:
    """Returns how many numbers the features take. A sparse matrix holds a position beside each value."""
    return shape.cells if shape.nonzeros == shape.cells else 2 * shape.nonzeros


def of_measures(shape: Shape, width: int) -> float:
    """Returns the bound for measuring the smoothness of a representation of this width."""
    whole_matrices = max(16 * shape.nodes * width, 20 * min(shape.nodes, width) ** 2)
    return whole_matrices + min(48 * shape.entries * width, 0.2 * GIB)  # the edges are measured in blocks


def _kept_by_norm(sample: nn.Module, width: int) -> float:
    """Returns how many tensors of a layer's size autograd keeps for one call of the model's norm.

    A norm that does not say gets three, and more the more parameters it has for each column.
    """
    norm = next((module for module in sample.modules() if is_norm(module)), None)
    if norm is None:
        return 0
    return getattr(norm, "kept_tensors", max(3, _parameter_count(norm) / (2 * width)))


def _parameter_count(module: nn.Module) -> int:
    return sum(weight.numel() for weight in module.parameters() if not nn.parameter.is_lazy(weight))
