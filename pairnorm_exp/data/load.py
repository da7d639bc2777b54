"""Calls the loader that the config names, and returns a checked dataset whose splits are yet to be drawn."""

from abc import ABC, abstractmethod
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..errors import DataError, PairNormError
from ..plan import targets
from ..plan.component import Component
from .dataset import NO_EDGES_WARNING, Dataset
from .matrix import compact


class GivenData(ABC):
    """Data in memory that needs the config's keys to be read, such as DataFrames."""

    @abstractmethod
    def read(self, loader: Component) -> Dataset:
        """Returns the dataset. The loader's options are the keys of `dataset`."""


def is_network(data: Any) -> bool:
    """Says whether an object is a networkx graph, without the time that it takes to import networkx."""
    return any(base.__module__.startswith("networkx.") for base in type(data).__mro__)


def load(loader: Component, data_root: Path | None, data: Any = None) -> Dataset:
    """Returns the loader's dataset, with its features in the better of their two forms.

    Args:
        loader: The `_target_` of the config's `dataset`, and its arguments.
        data_root: The folder of the public datasets, for a loader that asks for it.
        data: A torch_geometric `Data` or a `GivenData`, which then takes the place of the loader.
    """
    source = f"dataset={loader.name}"
    task = loader.options.get("task")
    if task not in (None, "classification", "regression") and "task" not in targets.parameters(loader):
        raise DataError(f"dataset.task={task} is not one of classification, regression.")
    if data is None:
        data = _call_loader(loader, data_root, source)
    elif isinstance(data, GivenData):
        data = data.read(loader)
    if not isinstance(data, Dataset):
        from .geometric import from_geometric

        data = from_geometric(data, source, is_regression=task == "regression")
    dataset: Dataset = data
    if len(dataset.class_names) < 2 and not dataset.is_regression:
        raise DataError(f"{dataset.label_source} has fewer than two classes. Label nodes of at least two.")
    notes = list(dataset.notes)
    if not dataset.edge_index.numel():
        notes.append(NO_EDGES_WARNING)
    return replace(dataset, features=compact(dataset.features), notes=notes)


def _call_loader(loader: Component, data_root: Path | None, source: str) -> Any:
    if not loader.built_in and "task" not in targets.parameters(loader):  # that key is then for `load` alone
        loader = loader.with_options({name: value for name, value in loader.options.items() if name != "task"})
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
