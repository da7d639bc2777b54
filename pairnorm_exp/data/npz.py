"""An .npz in the layout of github.com/shchur/gnn-benchmark or of github.com/yandex-research/heterophilous-graphs.

torch_geometric's reader would turn every positive feature into 1, which suits word counts only.
"""

import math
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import scipy.sparse
import torch

from ..errors import DataError
from ..plan.values import Name
from ..tables.limits import check_matrix_size
from ..tables.masks import PART_NAMES
from .dataset import Dataset
from .geometric import from_geometric

_LISTED = ("node_features", "node_labels")


def read_npz(path: Name) -> Dataset:
    with np.load(Path(path).expanduser()) as arrays:  # pickled arrays are refused
        _check_sizes(arrays, path)
        listed = any(name in arrays for name in _LISTED)
        parts = (_from_edge_list if listed else from_matrices)(arrays, path)
        ids, classes = _names(arrays, "node_names"), _names(arrays, "class_names")
    dataset = from_geometric(SimpleNamespace(**{name: torch.as_tensor(one) for name, one in parts.items()}), path)
    names = [classes[int(c)] if int(c) < len(classes) else c for c in dataset.class_names]
    return replace(dataset, class_names=names, ids=ids if len(ids) == len(dataset.y) else None)


def from_matrices(arrays: Any, path: str) -> dict[str, Any]:
    dense = "attr_matrix" in arrays
    _require(arrays, ["labels", *_parts("adj"), *([] if dense else _parts("attr"))], path)
    if not dense:
        check_matrix_size(int(arrays["attr_shape"][0]), int(arrays["attr_shape"][1]), path, sparse=True)
    x = arrays["attr_matrix"] if dense else _sparse_tensor(_matrix(arrays, "attr").tocoo())
    links = _matrix(arrays, "adj").tocoo()
    return {"x": x, "y": arrays["labels"], "edge_index": np.stack([links.row, links.col]), "edge_weight": links.data}


def _sparse_tensor(x: Any) -> torch.Tensor:
    places = torch.from_numpy(np.stack([x.row, x.col]))
    return torch.sparse_coo_tensor(places, x.data, x.shape, check_invariants=True).coalesce()


def _from_edge_list(arrays: Any, path: str) -> dict[str, np.ndarray]:
    _require(arrays, [*_LISTED, "edges"], path)
    if (edges := arrays["edges"]).shape[1:] != (2,):
        raise DataError(f"{path}: edges has the shape {edges.shape}. Give a row of two node numbers for each edge.")
    masks = {f"{part}_mask": arrays[f"{part}_masks"].T for part in PART_NAMES if f"{part}_masks" in arrays}
    if any(len(mask) != len(arrays["node_labels"]) for mask in masks.values()):
        raise DataError(f"{path}: train_masks and its like must be (splits, nodes).")
    return {"x": arrays["node_features"], "y": arrays["node_labels"], "edge_index": edges.T, **masks}


def _require(arrays: Any, names: list[str], path: str) -> None:
    if absent := [name for name in names if name not in arrays]:
        raise DataError(f"{path} lacks {', '.join(absent)}. docs/your-data.md gives the layouts.")


def _check_sizes(arrays: Any, path: str) -> None:
    """From the arrays' headers: a small file may unpack to any size."""
    for name in arrays.zip.namelist():
        if name.endswith(".npy"):
            with arrays.zip.open(name) as file:
                first = np.lib.format.read_magic(file) == (1, 0)
                shape, _, kind = (
                    np.lib.format.read_array_header_1_0 if first else np.lib.format.read_array_header_2_0
                )(file)
            check_matrix_size(
                math.prod(shape[:1]), math.prod(shape[1:]) * max(1, kind.itemsize // 8), f"{path}, {name}"
            )


def _parts(name: str) -> list[str]:
    return [f"{name}_{part}" for part in ("data", "indices", "indptr", "shape")]


def _matrix(arrays: Any, name: str) -> Any:
    *content, shape = (arrays[part] for part in _parts(name))
    matrix = scipy.sparse.csr_matrix(tuple(content), tuple(shape), dtype=np.float32)
    matrix.check_format()
    return matrix


def _names(arrays: Any, key: str) -> list[str]:
    try:
        return arrays[key].astype(str).tolist()
    except (KeyError, ValueError):  # absent, or pickled
        return []
