"""An .npz in the layout of github.com/shchur/gnn-benchmark.

torch_geometric's reader would turn every positive feature into 1, which suits word counts only.
"""

from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import scipy.sparse
import torch

from ..errors import DataError
from ..plan.values import Name
from .dataset import Dataset, check_size
from .geometric import from_geometric


def read_npz(path: Name) -> Dataset:
    with np.load(Path(path).expanduser()) as arrays:  # pickled arrays are refused
        dense = "attr_matrix" in arrays
        needed = ["labels", *_parts("adj"), *([] if dense else _parts("attr"))]
        if absent := [name for name in needed if name not in arrays]:
            raise DataError(f"{path} lacks {', '.join(absent)}. docs/your-data.md gives the layout.")
        if not dense:
            check_size(int(arrays["attr_shape"][0]), int(arrays["attr_shape"][1]), path)
        x = arrays["attr_matrix"] if dense else _matrix(arrays, "attr").toarray()
        links, labels = _matrix(arrays, "adj").tocoo(), arrays["labels"]
        ids, classes = _names(arrays, "node_names"), _names(arrays, "class_names")
    edges = {"edge_index": np.stack([links.row, links.col]), "edge_weight": links.data}
    tensors = {name: torch.from_numpy(values) for name, values in {"x": x, "y": labels, **edges}.items()}
    dataset = from_geometric(SimpleNamespace(**tensors), path)
    names = [classes[int(c)] if int(c) < len(classes) else c for c in dataset.class_names]
    return replace(dataset, class_names=names, ids=ids if len(ids) == len(x) else None)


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
