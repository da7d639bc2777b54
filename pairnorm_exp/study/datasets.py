"""Loads each dataset of a sweep as seldom as memory allows, and the same every time."""

from contextlib import chdir
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..data.dataset import Dataset
from ..data.load import load
from ..data.splits import with_splits
from ..errors import DataError
from ..kernels.randomness import seeded
from ..plan.component import Component
from ..plan.config import Config, DatasetConfig
from ..plan.job import Job
from ..plan.records import DataSummary
from ..train.scoring import guessing

_MOST_VALUES_TO_KEEP = 500_000  # of features and edges, in a dataset that is not in use


@dataclass
class Datasets:
    """Holds the loaded datasets. Of the large built-in ones it keeps only the last, which the next job mostly has too.

    A plug-in's is never loaded twice, because it may come out differently.
    """

    data: Any = None  # what `run(data=)` was given
    directory: Path = field(default_factory=Path.cwd)  # where relative paths start
    loaded: dict[Component, Dataset] = field(default_factory=dict)
    column_lines: list[list[str]] = field(default_factory=list)  # for each summary of tables, how they were read
    _summaries: dict[str, DataSummary] = field(default_factory=dict)  # by the dataset's name and fingerprint
    _with_splits: dict[DatasetConfig, Dataset] = field(default_factory=dict)

    def source(self, config: Config) -> Dataset:
        """Returns the config's dataset as it was loaded, before any split is drawn."""
        loader = config.dataset.loader
        if loader not in self.loaded:
            self.loaded = {
                other: dataset for other, dataset in self.loaded.items() if not other.built_in or _is_small(dataset)
            }
            self._with_splits = {
                key: dataset
                for key, dataset in self._with_splits.items()
                if key.loader in self.loaded and _is_small(dataset)
            }
            with chdir(self.directory), seeded(0):  # a random transform then gives the data that the store knows
                self.loaded[loader] = load(loader, config.data_root, self.data)
        return self.loaded[loader]

    def get(self, config: Config) -> Dataset:
        """Returns the dataset with its splits, for a config that has one split seed."""
        if config.dataset not in self._with_splits:
            source = self.source(config)
            if config.dataset.feature_norm == "row_sum" and source.count_values(lambda x: x < 0):
                raise DataError(
                    f"dataset={config.dataset.loader.name} has negative features, which dataset.feature_norm=row_sum "
                    "cannot scale. Use dataset.feature_norm=standardize or none."
                )
            with chdir(self.directory):
                dataset = with_splits(source, config.dataset, config.data_root)
            self._with_splits[config.dataset] = dataset.fitted_to_splits()
        return self._with_splits[config.dataset]

    def summary(self, job: Job) -> DataSummary:
        """Returns what a run folder records about the dataset of a job that has one split seed."""
        dataset = self.get(job.config)
        identity = f"{job.names['dataset']} {dataset.fingerprint}"
        if identity not in self._summaries:
            guess = [guessing(dataset.y, split) for split in dataset.splits]
            self._summaries[identity] = dataset.summary(self.source(job.config).fingerprint, guess)
            if lines := dataset.how_columns_were_read():
                self.column_lines.append(lines)
        return self._summaries[identity]


def _is_small(dataset: Dataset) -> bool:
    return dataset.nonzeros + dataset.edge_index.numel() <= _MOST_VALUES_TO_KEEP
