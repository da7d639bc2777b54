"""Loads the published datasets. Once their files are there, reading them writes nothing.

Each loader takes the `url` from which absent files are downloaded, and the `data_root` in which they are kept.
"""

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

# For each dataset, this has the git blob id of each of its files.
CHECKSUMS: dict[str, dict[str, str]] = json.loads(Path(__file__).with_name("checksums.json").read_text())


def planetoid(name: str, url: str, data_root: Path | None = None) -> Any:
    """Returns Cora, CiteSeer or PubMed as a torch_geometric `Data`, with its public split."""
    folder = raw_folder(name, blob_ids=CHECKSUMS[name], base_url=url, data_root=data_root)
    with warnings.catch_warnings(action="ignore"):  # the pickles use old numpy and scipy names
        from torch_geometric.io import read_planetoid_data

        return read_planetoid_data(str(folder), name)


def coauthor_cs(url: str, data_root: Path | None = None) -> Any:
    """Returns the graph of co-authors in computer science."""
    return word_counts("CS", url, data_root)


def word_counts(name: Literal["CS", "Photo", "Computers"], url: str, data_root: Path | None = None) -> Any:
    """Returns a graph whose word counts are turned into 0 and 1, as torch_geometric reads it, but with a sparse `x`."""
    with np.load(_only_file(name, url, data_root)) as archive:
        tensors = {key: torch.as_tensor(array) for key, array in from_matrices(archive, name).items()}
    tensors["x"].values().sign_()
    return SimpleNamespace(x=tensors["x"], edge_index=tensors["edge_index"], y=tensors["y"])


def heterophilous(name: str, url: str, data_root: Path | None = None) -> Dataset:
    """Returns a graph of github.com/yandex-research/heterophilous-graphs, with its published splits."""
    dataset = read_npz(str(_only_file(name, url, data_root)))
    return replace(dataset, label_source=f"dataset={name}")


def _only_file(name: str, url: str, data_root: Path | None) -> Path:
    [file] = CHECKSUMS[name]
    return raw_folder(name, blob_ids=CHECKSUMS[name], base_url=url, data_root=data_root) / file
