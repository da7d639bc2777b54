"""Published datasets. Reading them writes nothing."""

import json
import warnings
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Literal

import numpy as np
import torch

from .dataset import Dataset
from .download import raw_folder
from .npz import from_matrices, read_npz

CHECKSUMS: dict[str, dict[str, str]] = json.loads(Path(__file__).with_name("checksums.json").read_text())


def planetoid(name: str, url: str, data_root: Path | None = None) -> Any:
    folder = raw_folder(name, CHECKSUMS[name], url, data_root)
    with warnings.catch_warnings(action="ignore"):  # the pickles use old numpy and scipy names
        from torch_geometric.io import read_planetoid_data

        return read_planetoid_data(str(folder), name)


def coauthor_cs(url: str, data_root: Path | None = None) -> Any:
    return word_counts("CS", url, data_root)


def word_counts(name: Literal["CS", "Photo", "Computers"], url: str, data_root: Path | None = None) -> Any:
    """As torch_geometric reads these, with the counts turned into 0 and 1, but sparse."""
    with np.load(_only_file(name, url, data_root)) as arrays:
        parts = {part: torch.as_tensor(one) for part, one in from_matrices(arrays, name).items()}
    parts["x"].values().sign_()
    return SimpleNamespace(x=parts["x"], edge_index=parts["edge_index"], y=parts["y"])


def heterophilous(name: str, url: str, data_root: Path | None = None) -> Dataset:
    return replace(read_npz(str(_only_file(name, url, data_root))), label_source=f"dataset={name}")


def _only_file(name: str, url: str, data_root: Path | None) -> Path:
    [file] = CHECKSUMS[name]
    return raw_folder(name, CHECKSUMS[name], url, data_root) / file
