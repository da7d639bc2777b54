"""Config → a checked dataset with its splits."""

from pathlib import Path
from typing import Any

from ..errors import DataError, PairNormError
from ..plan import targets
from ..plan.config import DatasetConfig
from .dataset import Dataset
from .geometric import from_geometric
from .splits import with_splits


def load(config: DatasetConfig, data_root: Path | None, data: Any = None) -> Dataset:
    """`data`, a torch_geometric `Data`, takes the place of the configured loader."""
    name = f"dataset={config.loader.name}"
    if data is None:
        wanted = {"data_root": data_root} if "data_root" in targets.parameters(config.loader) else {}
        targets.check_call("dataset", config.loader, **wanted)
        try:
            data = targets.call(config.loader, **wanted)
        except PairNormError:
            raise
        except Exception as error:  # any class may stand behind `_target_`
            raise DataError(f"{name} could not be loaded ({type(error).__name__}: {error}).") from error
    dataset = data if isinstance(data, Dataset) else from_geometric(data, name)
    if len(dataset.class_names) < 2:
        raise DataError(f"{dataset.label_source} has fewer than two classes. Label nodes of at least two.")
    if config.feature_norm == "row_sum" and (dataset.x < 0).any():
        raise DataError(
            f"{name} has negative features, which dataset.feature_norm=row_sum cannot scale. "
            "Use dataset.feature_norm=standardize or none."
        )
    return with_splits(dataset, config)
