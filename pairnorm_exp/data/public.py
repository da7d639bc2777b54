"""The paper's four datasets, parsed by torch_geometric's readers, which write nothing."""

import json
import warnings
from pathlib import Path
from typing import Any

from .download import raw_folder

CHECKSUMS: dict[str, dict[str, str]] = json.loads(Path(__file__).with_name("checksums.json").read_text())


def planetoid(name: str, url: str, data_root: Path | None = None) -> Any:
    folder = raw_folder(name, CHECKSUMS[name], url, data_root)
    with warnings.catch_warnings(action="ignore"):  # the pickles use old numpy and scipy names
        from torch_geometric.io import read_planetoid_data

        return read_planetoid_data(str(folder), name)


def coauthor_cs(url: str, data_root: Path | None = None) -> Any:
    folder = raw_folder("CS", CHECKSUMS["CS"], url, data_root)
    from torch_geometric.io import read_npz

    return read_npz(str(folder / "ms_academic_cs.npz"))
