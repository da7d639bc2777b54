"""Loads each dataset of a sweep as seldom as memory allows, and the same every time."""

from contextlib import chdir
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..data.dataset import Dataset
from ..data.load import load
from ..data.splits import with_splits
from ..errors import DataError
from ..plan.config import Component, Config, DatasetConfig
from ..train.build import seeded


@dataclass
class Datasets:
    """Of the built-in datasets only the last is held, since consecutive jobs mostly share it.

    A plug-in's is never loaded twice, because it may come out differently.
    """

    data: Any = None  # what `run(data=)` was given
    directory: Path = field(default_factory=Path.cwd)  # where relative paths start
    loaded: dict[Component, Dataset] = field(default_factory=dict)
    _split: dict[DatasetConfig, Dataset] = field(default_factory=dict)

    def source(self, config: Config) -> Dataset:
        loader = config.dataset.loader
        if loader not in self.loaded:
            self._split.clear()
            self.loaded = {one: dataset for one, dataset in self.loaded.items() if not one.built_in}
            with chdir(self.directory), seeded(0):  # a random transform then gives the data that the store knows
                self.loaded[loader] = load(loader, config.data_root, self.data)
        return self.loaded[loader]

    def get(self, config: Config) -> Dataset:
        """config: with one split seed."""
        if config.dataset not in self._split:
            source = self.source(config)
            if config.dataset.feature_norm == "row_sum" and source.count(lambda x: x < 0):
                raise DataError(
                    f"dataset={config.dataset.loader.name} has negative features, which dataset.feature_norm=row_sum "
                    "cannot scale. Use dataset.feature_norm=standardize or none."
                )
            self._split[config.dataset] = with_splits(source, config.dataset)
        return self._split[config.dataset]
