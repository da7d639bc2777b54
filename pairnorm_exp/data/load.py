"""Calls the loader that the config names, and returns a checked dataset whose splits are yet to be drawn."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from ..errors import DataError, PairNormError
from ..plan import targets
from ..plan.component import Component
from ..tabular.reading.files import read_files, read_graph
from ..tabular.reading.network import is_network
from .dataset import NO_EDGES_WARNING, Dataset, Split
from .geometric import from_geometric
from .matrix import compact
from .target import is_labelled


@dataclass(frozen=True)
class GivenTables:
    """An estimator's DataFrames. Unless they have a split of their own, none of their rows is held out for testing."""

    nodes: pd.DataFrame
    edges: Sequence[pd.DataFrame]


def load(loader: Component, data_root: Path | None, data: Any = None) -> Dataset:
    """Returns the loader's dataset, with its features in the better of their two forms.

    Args:
        loader: The `_target_` of the config's `dataset`, and its arguments.
        data_root: The folder of the public datasets, for a loader that asks for it.
        data: A torch_geometric `Data`, a networkx graph or `GivenTables`, which then takes the place of the loader.
    """
    source = f"dataset={loader.name}"
    if data is None:
        data = _call_loader(loader, data_root, source)
    elif isinstance(data, GivenTables):
        data = _read_tables(data, loader)
    elif is_network(data):
        data = _read_network(data, loader)
    dataset = data if isinstance(data, Dataset) else from_geometric(data, source)
    if len(dataset.class_names) < 2 and not dataset.is_regression:
        raise DataError(f"{dataset.label_source} has fewer than two classes. Label nodes of at least two.")
    notes = list(dataset.notes)
    if not dataset.edge_index.numel():
        notes.append(NO_EDGES_WARNING)
    return replace(dataset, features=compact(dataset.features), notes=notes)


def _call_loader(loader: Component, data_root: Path | None, source: str) -> Any:
    extra_arguments = {}
    if "data_root" in targets.parameters(loader):
        extra_arguments["data_root"] = data_root.absolute() if data_root else None
    targets.check_call("dataset", loader, **extra_arguments)
    try:
        return targets.call(targets.typed("dataset", loader), **extra_arguments)
    except PairNormError:
        raise
    except Exception as error:  # any class may stand behind `_target_`
        raise DataError(f"{source} could not be loaded ({type(error).__name__}: {error}).") from error


def _read_network(graph: Any, loader: Component) -> Dataset:
    """Reads a networkx graph as a graph file would be read, with the config's keys for the columns."""
    options = {key: value for key, value in loader.options.items() if key != "path"}
    reader = targets.naming(read_graph, options)
    targets.check_call("dataset", replace(reader, name="graph"), graph)
    return targets.call(targets.typed("dataset", reader), graph)


def _read_tables(tables: GivenTables, loader: Component) -> Dataset:
    """Reads DataFrames as files would be read, with the config's keys for the columns."""
    options = {key: value for key, value in loader.options.items() if key not in ("nodes", "edges")}
    reader = targets.typed("dataset", targets.naming(read_files, options))
    dataset = targets.call(reader, tables.nodes, list(tables.edges))
    labelled = is_labelled(dataset.y).nonzero().flatten()
    all_to_train = Split(train=labelled, val=labelled[:0], test=labelled[:0])  # validation nodes are drawn from them
    return replace(dataset, splits=dataset.splits or [all_to_train], needs_test_nodes=False)
