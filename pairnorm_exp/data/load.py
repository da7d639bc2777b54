"""A loader's config → a checked dataset, before its splits are drawn."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from ..errors import DataError, PairNormError
from ..plan import targets
from ..plan.config import Component
from ..tables.network import is_network
from .dataset import Dataset
from .files import read_graph
from .geometric import from_geometric
from .matrix import compact


def load(loader: Component, data_root: Path | None, data: Any = None) -> Dataset:
    """`data`, a torch_geometric `Data` or a networkx graph, takes the place of the loader."""
    name = f"dataset={loader.name}"
    if data is None:
        wanted = {"data_root": data_root and data_root.absolute()} if "data_root" in targets.parameters(loader) else {}
        targets.check_call("dataset", loader, **wanted)
        try:
            data = targets.call(targets.typed("dataset", loader), **wanted)
        except PairNormError:
            raise
        except Exception as error:  # any class may stand behind `_target_`
            raise DataError(f"{name} could not be loaded ({type(error).__name__}: {error}).") from error
    elif is_network(data):
        reader = targets.naming(read_graph, {key: one for key, one in loader.options.items() if key != "path"})
        targets.check_call("dataset", replace(reader, name="graph"), data)
        data = targets.call(targets.typed("dataset", reader), data)
    dataset = data if isinstance(data, Dataset) else from_geometric(data, name)
    if len(dataset.class_names) < 2:
        raise DataError(f"{dataset.label_source} has fewer than two classes. Label nodes of at least two.")
    return replace(dataset, features=compact(dataset.features))
