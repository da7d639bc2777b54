"""The paper's four datasets. Reading them writes nothing."""

import json
import warnings
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch

from .download import raw_folder
from .npz import from_matrices

CHECKSUMS: dict[str, dict[str, str]] = json.loads(Path(__file__).with_name("checksums.json").read_text())


def planetoid(name: str, url: str, data_root: Path | None = None) -> Any:
    folder = raw_folder(name, CHECKSUMS[name], url, data_root)
    with warnings.catch_warnings(action="ignore"):  # the pickles use old numpy and scipy names
        from torch_geometric.io import read_planetoid_data

        return read_planetoid_data(str(folder), name)


def coauthor_cs(url: str, data_root: Path | None = None) -> Any:
    """As torch_geometric reads it, with word counts turned into 0 and 1, but sparse."""
    folder = raw_folder("CS", CHECKSUMS["CS"], url, data_root)
    with np.load(folder / "ms_academic_cs.npz") as arrays:
        parts = {name: torch.as_tensor(one) for name, one in from_matrices(arrays, "CS").items()}
    parts["x"].values().sign_()
    return SimpleNamespace(x=parts["x"], edge_index=parts["edge_index"], y=parts["y"])
