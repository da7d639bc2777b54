"""Reads an .npz file in either of two layouts.

One has sparse matrices, as github.com/shchur/gnn-benchmark does. The other has a list of edges, as
github.com/yandex-research/heterophilous-graphs does. torch_geometric's own reader would turn every positive feature
into 1, which suits word counts only.
"""

import math
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any

import numpy as np
import scipy.sparse
import torch

from ..errors import DataError
from ..plan.values import Name
from .dataset import Dataset
from .geometric import from_geometric
from .limits import check_matrix_size
from .masks import PART_NAMES

Archive = Any  # what `np.load` returns for an .npz

_EDGE_LIST_NODE_ARRAYS = ("node_features", "node_labels")
_BYTES_PER_CELL = 8  # a wider item, such as a long text, counts as several cells


def read_npz(path: Name) -> Dataset:
    """Returns the dataset in an .npz file, with the names of its nodes and classes if it has them."""
    with np.load(Path(path).expanduser()) as archive:  # pickled arrays are refused
        _check_declared_sizes(archive, path)
        if any(name in archive for name in _EDGE_LIST_NODE_ARRAYS):
            arrays = _from_edge_list(archive, path)
        else:
            arrays = from_matrices(archive, path)
        ids = _read_names(archive, "node_names")
        given_class_names = _read_names(archive, "class_names")

    tensors = {name: torch.as_tensor(array) for name, array in arrays.items()}
    dataset = from_geometric(SimpleNamespace(**tensors), path)
    name_of_number = {str(number): name for number, name in enumerate(given_class_names)}
    return replace(
        dataset,
        class_names=[name_of_number.get(number, number) for number in dataset.class_names],
        ids=ids if len(ids) == len(dataset.y) else None,
    )


def from_matrices(archive: Archive, path: str) -> dict[str, Any]:
    """Returns `x`, `y`, `edge_index` and `edge_weight` of an archive in the layout that has sparse matrices."""
    has_dense_features = "attr_matrix" in archive
    needed = ["labels", *_csr_array_names("adj")]
    if not has_dense_features:
        needed += _csr_array_names("attr")
    _require(archive, needed, path)

    if has_dense_features:
        x = archive["attr_matrix"]
    else:
        shape = archive["attr_shape"]
        check_matrix_size(int(shape[0]), int(shape[1]), path, sparse=True)
        x = _as_sparse_tensor(_read_csr(archive, "attr").tocoo())
    adjacency = _read_csr(archive, "adj").tocoo()
    return {
        "x": x,
        "y": archive["labels"],
        "edge_index": np.stack([adjacency.row, adjacency.col]),
        "edge_weight": adjacency.data,
    }


def _from_edge_list(archive: Archive, path: str) -> dict[str, np.ndarray]:
    _require(archive, [*_EDGE_LIST_NODE_ARRAYS, "edges"], path)
    edges = archive["edges"]
    if edges.shape[1:] != (2,):
        raise DataError(f"{path}: edges has the shape {edges.shape}. Give a row of two node numbers for each edge.")
    masks = {f"{part}_mask": archive[f"{part}_masks"].T for part in PART_NAMES if f"{part}_masks" in archive}
    labels = archive["node_labels"]
    if any(len(mask) != len(labels) for mask in masks.values()):
        raise DataError(f"{path}: train_masks and its like must be (splits, nodes).")
    return {"x": archive["node_features"], "y": labels, "edge_index": edges.T, **masks}


def _require(archive: Archive, names: list[str], path: str) -> None:
    absent = [name for name in names if name not in archive]
    if absent:
        raise DataError(f"{path} lacks {', '.join(absent)}. docs/reference/data-formats.md gives the layouts.")


def _check_declared_sizes(archive: Archive, path: str) -> None:
    """Refuses an array that is too large by its header alone, because a small file may unpack to any size."""
    for name in archive.zip.namelist():
        if not name.endswith(".npy"):
            continue
        with archive.zip.open(name) as file:
            shape, dtype = _read_array_header(file)
        rows = math.prod(shape[:1])  # a scalar has one
        cells_per_item = max(1, dtype.itemsize // _BYTES_PER_CELL)
        check_matrix_size(rows, math.prod(shape[1:]) * cells_per_item, f"{path}, {name}")


def _read_array_header(file: IO[bytes]) -> tuple[tuple[int, ...], np.dtype]:
    version = np.lib.format.read_magic(file)
    if version == (1, 0):
        shape, _, dtype = np.lib.format.read_array_header_1_0(file)
    else:
        shape, _, dtype = np.lib.format.read_array_header_2_0(file)
    return shape, dtype


def _csr_array_names(matrix_name: str) -> list[str]:
    return [f"{matrix_name}_{part}" for part in ("data", "indices", "indptr", "shape")]


def _read_csr(archive: Archive, matrix_name: str) -> scipy.sparse.csr_matrix:
    data, indices, indptr, shape = [archive[name] for name in _csr_array_names(matrix_name)]
    matrix = scipy.sparse.csr_matrix(
        (data, indices, indptr), shape=tuple(shape), dtype=np.result_type(data, np.float32)
    )
    matrix.check_format()
    return matrix


def _as_sparse_tensor(matrix: scipy.sparse.coo_matrix) -> torch.Tensor:
    indices = torch.from_numpy(np.stack([matrix.row, matrix.col]))
    return torch.sparse_coo_tensor(indices, matrix.data, matrix.shape, check_invariants=True).coalesce()


def _read_names(archive: Archive, key: str) -> list[str]:
    try:
        return archive[key].astype(str).tolist()
    except (KeyError, ValueError):  # the array is absent, or pickled
        return []
