"""torch_geometric's `Data` objects and datasets, as a `Dataset`."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ..errors import DataError
from ..kernels.sparse import Sparse
from .dataset import PART_NAMES, Dataset, check_size, undirected
from .matrix import Matrix, is_sparse, row_blocks
from .splits import from_masks


def from_geometric(data: Any, source: str, classes: Sequence[str] | None = None) -> Dataset:
    """classes: those of a trained model. `y` may then be absent, in which case `label_rows` is None."""
    numbered = data.get_idx_split() if hasattr(data, "get_idx_split") else None  # OGB's way to give a split
    if hasattr(data, "indices") and hasattr(data, "__len__"):  # a dataset of graphs
        if len(data) != 1:
            raise DataError(f"{source} holds {len(data)} graphs. Node classification here needs exactly one.")
        data = data[0]
    for name in ("x", "edge_index", *(["y"] if classes is None else [])):
        if not isinstance(getattr(data, name, None), Tensor):
            raise DataError(f"{source} has no tensor `{name}`. Give a torch_geometric Data with x, edge_index and y.")
    nodes, x = len(data.x), _features(data.x.detach().cpu(), source)
    given = getattr(data, "y", None)
    y, class_names = _labels(torch.full((nodes,), -1) if given is None else given.detach().cpu(), nodes, source)
    if classes is not None:
        y = torch.tensor([*(classes.index(name) if name in classes else -1 for name in class_names), -1])[y]
        return Dataset(x, *_edges(data, nodes, source), y, classes, label_rows=None if given is None else range(nodes))
    listed = _parts(data, "idx") | _parts(data, "index")
    masks = _parts(data, "mask") if numbered is None else _masks_of(numbered, nodes, source)
    masks = masks or _masks_of(listed, nodes, source)
    splits, notes = from_masks(masks, y, source)
    attributes = getattr(data, "edge_attr", None)
    if isinstance(attributes, Tensor) and getattr(data, "edge_weight", None) is None:
        one_each = attributes.numel() == data.edge_index.shape[-1]
        advice = " If it holds weights, set data.edge_weight = data.edge_attr.flatten()." * one_each
        notes.append(f"Its edge_attr is not used.{advice}")
    return Dataset(x, *_edges(data, nodes, source), y, class_names, splits, label_source=source, notes=notes)


def _features(x: Tensor, source: str) -> Matrix:
    if not x.numel():
        raise DataError(f"{source}: x is empty. Give at least one node and one feature.")
    shape, matrix = (len(x), x.numel() // len(x)), None
    if x.layout != torch.strided and x.dim() == x.sparse_dim() == 2:
        x = x.to_sparse_coo().coalesce()
        values = x.values().float()
        if is_sparse(len(values), x.numel()) and values.isfinite().all():
            rows, columns = x.indices()[:, values != 0]
            matrix = Sparse(rows, columns, values[values != 0], shape)
    check_size(*shape, source, sparse=matrix is not None)
    if matrix:
        return matrix
    x = x.to_dense().float().reshape(shape).contiguous()
    if any(block.isinf().any() for block in row_blocks(x)):
        node, column = x.isinf().nonzero()[0].tolist()
        raise DataError(f"{source}: x[{node}, {column}] is infinite. Use NaN for a missing value.")
    return x


def _labels(y: Tensor, nodes: int, source: str) -> tuple[Tensor, list[str]]:
    y = y.double().nan_to_num(-1).flatten()
    if len(y) != nodes or (y != y.round()).any():
        raise DataError(f"{source}: y must hold one whole number per node (negative or NaN for unlabelled).")
    classes = y[y >= 0].unique()
    return torch.searchsorted(classes, y).where(y >= 0, -1), [str(int(c)) for c in classes]


def _edges(data: Any, nodes: int, source: str) -> tuple[Tensor, Tensor]:
    index, weight = data.edge_index.cpu(), getattr(data, "edge_weight", None)
    if index.dim() != 2 or len(index) != 2 or index.is_floating_point() or ((index < 0) | (index >= nodes)).any():
        raise DataError(f"{source}: edge_index must be (2, edges), with node numbers from 0 to {nodes - 1}.")
    if weight is not None:
        if weight.shape != index.shape[1:] or not (weight.isfinite() & (weight >= 0)).all():
            raise DataError(f"{source}: edge_weight must hold one finite number of 0 or more per edge.")
        weight = weight.detach().cpu().numpy()
    return undirected(index[0].numpy(), index[1].numpy(), weight, nodes)


def _parts(data: Any, suffix: str) -> dict[str, Any]:
    found = ((part, getattr(data, f"{name}_{suffix}", None)) for name, part in reversed(PART_NAMES.items()))
    return {part: mask for part, mask in found if mask is not None}


def _masks_of(numbered: Any, nodes: int, source: str) -> dict[str, Tensor]:
    try:
        numbers = {PART_NAMES[name]: torch.as_tensor(part).long().flatten() for name, part in numbered.items()}
        return {part: torch.zeros(nodes, dtype=torch.bool).index_fill(0, i, True) for part, i in numbers.items()}
    except (AttributeError, KeyError, IndexError, TypeError) as error:
        raise DataError(f"{source}: its split must be node numbers under the names train, valid and test.") from error
