"""Turns torch_geometric's `Data` objects and datasets into a `Dataset`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..errors import DataError
from ..kernels.sparse import Sparse
from .dataset import Dataset, Split, undirected
from .given_labels import read_classes, read_numbers
from .limits import check_matrix_size
from .masks import PART_NAMES, can_make_split, notes_on_lone_mask, splits_from_masks
from .matrix import Matrix, is_sparse, row_blocks
from .offsets import find_offsets, less_offsets, note_on_feature_offsets
from .target import is_labelled

_FINER_THAN_FLOAT32 = (torch.float64, torch.int64, torch.int32)


def from_geometric(
    data: Any,
    source: str,
    classes: Sequence[str] | None = None,
    offsets: list[float] | None = None,
    is_regression: bool = False,
) -> Dataset:
    """Returns the checked dataset of a `Data` object, or of a torch_geometric dataset that holds one graph.

    Args:
        data: The object. It needs `y`, and its edges as `edge_index` or `adj_t`. Without `x`, it has no features.
        source: The name that an error gives it.
        classes: The classes of a trained model, if the graph is for one. Its splits are then not read, and `y` may be
            absent, in which case `label_rows` is None.
        offsets: What that model subtracts from each feature.
        is_regression: Whether `y` has numbers to predict, and not classes.
    """
    ogb_split = data.get_idx_split() if hasattr(data, "get_idx_split") else None
    data = _only_graph(data, source)
    has_labels = isinstance(getattr(data, "y", None), Tensor)
    if classes is None and not has_labels:
        raise DataError(f"{source} has no tensor `y`. Give a torch_geometric Data with a label for each node.")

    x = _given_features(data, source)
    nodes = len(x)
    if classes is None:
        offsets = _find_offsets(x)
    features = _read_features(without_offsets(x, offsets), source)
    given_y = data.y.detach().cpu().to_dense() if has_labels else torch.full((nodes,), torch.nan)
    y, class_names = (read_numbers if is_regression else read_classes)(given_y, nodes, source)

    if classes is not None:
        edge_index, edge_weight = _read_edges(data, nodes, source)
        return Dataset(
            features=features,
            edge_index=edge_index,
            edge_weight=edge_weight,
            y=y if is_regression else _as_models_classes(y, class_names, classes),
            class_names=classes,
            label_rows=range(nodes) if has_labels else None,
        )

    masks = _find_masks(data, ogb_split=ogb_split, nodes=nodes, source=source)
    splits, notes = _read_splits(masks, y, source)
    notes += _notes_on_edge_attr(data)
    if offsets:
        notes.append(note_on_feature_offsets("A column of x", offsets))
    edge_index, edge_weight = _read_edges(data, nodes, source)
    return Dataset(
        features=features,
        edge_index=edge_index,
        edge_weight=edge_weight,
        y=y,
        class_names=class_names,
        splits=splits,
        label_source=source,
        notes=notes,
        offsets=offsets,
    )


def _find_offsets(x: Tensor) -> list[float] | None:
    """Returns what to subtract from each feature. In a sparse matrix, only a mostly filled column can need it."""
    if not x.numel() or x.dtype not in _FINER_THAN_FLOAT32:
        return None
    if x.layout == torch.strided:
        return find_offsets(x.numpy())
    x = x.to_sparse_coo().coalesce()
    if x.sparse_dim() != 2:
        return None
    filled = (2 * x.indices()[1].bincount() > len(x)).nonzero().flatten()
    found = find_offsets(x.index_select(1, filled).to_dense().numpy()) if len(filled) else None
    if not found:
        return None
    offsets = torch.zeros(x.shape[1], dtype=torch.float64)
    offsets[filled] = torch.tensor(found, dtype=torch.float64)
    return offsets.tolist()


def without_offsets(x: Tensor, offsets: Sequence[float] | None) -> Tensor:
    """Returns x less the offset of each column. If its width is another, it stays as it is, to be refused later."""
    if not offsets or not any(offsets) or x.numel() != len(x) * len(offsets):
        return x
    check_matrix_size(len(x), len(offsets), "x")
    return torch.from_numpy(less_offsets(x.to_dense().reshape(len(x), -1).double().numpy(force=True), offsets))


def _only_graph(data: Any, source: str) -> Any:
    is_dataset_of_graphs = hasattr(data, "indices") and hasattr(data, "__len__")
    if not is_dataset_of_graphs:
        return data
    if len(data) != 1:
        raise DataError(f"{source} holds {len(data)} graphs. Node classification here needs exactly one.")
    return data[0]


def _given_features(data: Any, source: str) -> Tensor:
    """Returns x. Without one, each node has a single feature, which is missing."""
    x = getattr(data, "x", None)
    if x is None:
        return torch.full((_node_count(data), 1), torch.nan)
    if not isinstance(x, Tensor):
        raise DataError(f"{source}: x is no tensor. Give it as one, or leave it out if there are no features.")
    return x.detach().cpu()


def _node_count(data: Any) -> int:
    """Returns `num_nodes` if it is stated. torch_geometric's own guess would miss any last nodes without edges."""
    y = getattr(data, "y", None)
    if "num_nodes" in data or y is None or y.numel() < 2:
        return data.num_nodes
    return len(y)


def _read_features(x: Tensor, source: str) -> Matrix:
    """Returns the features as (nodes, features) float32. A sparse tensor stays sparse if that is the better form."""
    if not x.numel():
        raise DataError(f"{source}: x is empty. Give at least one node and one feature.")
    nodes = len(x)
    width = x.numel() // nodes

    is_sparse_matrix = x.layout != torch.strided and x.dim() == 2 and x.sparse_dim() == 2
    if is_sparse_matrix:
        x = x.to_sparse_coo().coalesce()
        values = x.values().float()
        if is_sparse(len(values), x.numel()) and values.isfinite().all():
            check_matrix_size(nodes, width, source, sparse=True)
            is_nonzero = values != 0
            rows, columns = x.indices()[:, is_nonzero]
            return Sparse(rows, columns, values[is_nonzero], shape=(nodes, width))

    check_matrix_size(nodes, width, source)
    x = x.to_dense().float().reshape(nodes, width).contiguous()
    if any(block.isinf().any() for block in row_blocks(x)):
        node, column = x.isinf().nonzero()[0].tolist()
        raise DataError(f"{source}: x[{node}, {column}] is infinite. Use NaN for a missing value.")
    return x


def _as_models_classes(y: Tensor, class_names: Sequence[str], models_classes: Sequence[str]) -> Tensor:
    """Returns each node's place among the model's classes, or -1 if the model does not know its class."""
    places = [models_classes.index(name) if name in models_classes else -1 for name in class_names]
    places.append(-1)  # an unlabelled node's -1 picks this last entry
    return torch.tensor(places)[y]


def _given_edges(data: Any, nodes: int, source: str) -> tuple[Tensor, Tensor | None]:
    """Returns the edge index and any weights, also if `ToSparseTensor` has turned them into `adj_t`."""
    if isinstance(getattr(data, "edge_index", None), Tensor):
        return data.edge_index.cpu(), getattr(data, "edge_weight", None)
    matrix: Any = getattr(data, "adj_t", None)
    if hasattr(matrix, "to_torch_sparse_coo_tensor"):  # it is one of torch_sparse's
        matrix = matrix.to_torch_sparse_coo_tensor()
    if not isinstance(matrix, Tensor):
        raise DataError(f"{source} has no tensor `edge_index` or `adj_t`. Give its edges as one of them.")
    if matrix.shape != (nodes, nodes):
        raise DataError(f"{source}: adj_t must be ({nodes}, {nodes}), with a single weight for each edge.")
    matrix = matrix.detach().cpu().to_sparse_coo().coalesce()
    weight = getattr(data, "edge_weight", None)
    if weight is not None and not torch.equal(weight.cpu().float(), matrix.values().float()):
        raise DataError(f"{source}: edge_weight differs from the values of adj_t. Set it before ToSparseTensor.")
    return matrix.indices().flip(0), matrix.values().float()


def _read_edges(data: Any, nodes: int, source: str) -> tuple[Tensor, Tensor]:
    index, weight = _given_edges(data, nodes, source)
    has_two_rows = index.dim() == 2 and len(index) == 2
    if not index.numel():  # torch.empty(2, 0) is of floats
        index = index.long()
    if not has_two_rows or index.is_floating_point() or ((index < 0) | (index >= nodes)).any():
        raise DataError(f"{source}: edge_index must be (2, edges), with node numbers from 0 to {nodes - 1}.")

    if weight is not None and (weight.shape != index.shape[1:] or not (weight.isfinite() & (weight >= 0)).all()):
        raise DataError(f"{source}: edge_weight must hold one finite number of 0 or more per edge.")
    weights = None if weight is None else weight.numpy(force=True)
    return undirected(source=index[0].numpy(), target=index[1].numpy(), weight=weights, nodes=nodes)


def _notes_on_edge_attr(data: Any) -> list[str]:
    edge_attr = getattr(data, "edge_attr", None)
    if not isinstance(edge_attr, Tensor) or getattr(data, "edge_weight", None) is not None:
        return []
    note = "Its edge_attr is not used."
    has_one_value_per_edge = edge_attr.numel() == edge_attr.size(0)
    if has_one_value_per_edge:
        note += " If it holds weights, set data.edge_weight = data.edge_attr.flatten()."
    return [note]


def _find_masks(data: Any, ogb_split: Any, nodes: int, source: str) -> dict[str, Any]:
    """Returns a mask for each part: from OGB's split or `train_mask` and its like, or else from `train_idx`."""
    masks = _attributes_by_part(data, "mask") if ogb_split is None else _masks_from_numbers(ogb_split, nodes, source)
    if masks:
        return masks
    node_numbers = _attributes_by_part(data, "idx") | _attributes_by_part(data, "index")
    return _masks_from_numbers(node_numbers, nodes, source)


def _attributes_by_part(data: Any, suffix: str) -> dict[str, Any]:
    found = {}
    for name, part in reversed(PART_NAMES.items()):  # so that val_mask replaces valid_mask, if there are both
        value = getattr(data, f"{name}_{suffix}", None)
        if value is not None:
            found[part] = value
    return found


def _masks_from_numbers(node_numbers: Any, nodes: int, source: str) -> dict[str, Tensor]:
    masks = {}
    try:
        for name, numbers in node_numbers.items():
            members = torch.as_tensor(numbers).long().flatten()
            masks[PART_NAMES[name]] = torch.zeros(nodes, dtype=torch.bool).index_fill(0, members, True)
    except (AttributeError, KeyError, IndexError, TypeError) as error:
        raise DataError(f"{source}: its split must be node numbers under the names train, valid and test.") from error
    return masks


def _read_splits(masks: dict[str, Any], y: Tensor, source: str) -> tuple[list[Split], list[str]]:
    """Returns the splits that masks of (nodes,) or (nodes, splits) give, and a note if they give none."""
    if not can_make_split(masks):
        return [], notes_on_lone_mask(masks)
    arrays = {part: torch.as_tensor(mask).cpu().bool().reshape(len(mask), -1).numpy() for part, mask in masks.items()}
    places = np.where(is_labelled(y), 0, -1)  # a regression's labels may be negative, so y itself will not do
    return [Split.from_arrays(split) for split in splits_from_masks(arrays, places, source)], []
