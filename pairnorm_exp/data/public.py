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
from torch import Tensor

from ..errors import DataError
from ..plan.component import Component
from .dataset import Dataset, Split
from .download import complete_and_verify, raw_folder, root_folder

# For each dataset, this has the git blob id of each of its files.
CHECKSUMS: dict[str, dict[str, str]] = json.loads(Path(__file__).with_name("checksums.json").read_text())

_TUNED_SPLITS_URL = (
    "https://raw.githubusercontent.com/LUOyk1999/tunedGNN/23f9604e8b13a9a6d3faa2f691cd844006979153/medium_graph/data"
)
_TUNED_SPLIT_FILES = {
    "Photo": "amazon-photo_split.npz",
    "Computers": "amazon-computer_split.npz",
    "CS": "coauthor-cs_split.npz",
}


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
    from .npz import from_matrices

    with np.load(_only_file(name, url, data_root)) as archive:
        tensors = {key: torch.as_tensor(array) for key, array in from_matrices(archive, name).items()}
    tensors["x"].values().sign_()
    return SimpleNamespace(x=tensors["x"], edge_index=tensors["edge_index"], y=tensors["y"])


def heterophilous(name: str, url: str, data_root: Path | None = None) -> Dataset:
    """Returns a graph of github.com/yandex-research/heterophilous-graphs, with its published splits."""
    from .npz import read_npz

    dataset = read_npz(str(_only_file(name, url, data_root)))
    return replace(dataset, label_source=f"dataset={name}")


def tuned_split(loader: Component, labels: Tensor, data_root: Path | None) -> Split:
    """Returns the fixed split that Luo et al. (2024) use for the loader's dataset."""
    if loader.target == f"{__name__}.planetoid":
        return _split_of_a_citation_graph(labels)
    name = "CS" if loader.target == f"{__name__}.coauthor_cs" else loader.options.get("name")
    if not loader.built_in or name not in _TUNED_SPLIT_FILES:
        raise DataError(
            f"dataset={loader.name} has no tuned split; cora, citeseer, pubmed, photo, computers and coauthor_cs "
            "have one. experiment=tuned chooses the paper's split for each dataset."
        )
    file = _TUNED_SPLIT_FILES[name]
    folder = root_folder(data_root) / "tuned_splits"
    complete_and_verify(folder, {file: CHECKSUMS["tuned_splits"][file]}, _TUNED_SPLITS_URL, remedy="data_root=DIR")
    with np.load(folder / file) as archive:
        return Split(*(torch.from_numpy(np.sort(archive[part])).long() for part in ("train", "valid", "test")))


def _split_of_a_citation_graph(labels: Tensor) -> Split:
    """Repeats the draws of Luo et al.'s code: 20 train nodes of each class, then 500 to validate and 1000 to test."""
    generator = torch.Generator().manual_seed(123)

    def shuffled(nodes: Tensor) -> Tensor:
        return nodes[torch.randperm(len(nodes), generator=generator)]

    by_class = [shuffled((labels == label).nonzero().flatten()) for label in labels.unique()]
    train = torch.cat([nodes[:20] for nodes in by_class])
    others = shuffled(torch.cat([nodes[20:] for nodes in by_class]))
    return Split(train.sort().values, others[:500].sort().values, others[500:1500].sort().values)


def _only_file(name: str, url: str, data_root: Path | None) -> Path:
    [file] = CHECKSUMS[name]
    return raw_folder(name, blob_ids=CHECKSUMS[name], base_url=url, data_root=data_root) / file
