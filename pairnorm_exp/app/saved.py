"""A run folder, opened from Python."""

from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from ..errors import DataError
from ..select.results import Results, read_results


class Run:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def __repr__(self) -> str:
        return f"load_run({str(self.folder)!r})"

    @cached_property
    def _results(self) -> Results:
        return read_results([self.folder])

    @property
    def trials(self) -> pd.DataFrame:
        """The rows of results.csv."""
        return self._results.trials

    @property
    def summary(self) -> pd.DataFrame:
        """The rows of summary.csv."""
        return self._results.summary

    def predict(
        self, nodes: Any = None, edges: Any = None, *, data: Any = None, all_labels: bool = False, **reading: Any
    ) -> pd.DataFrame:
        """Scores a whole graph, old nodes and new, with the saved model. Returns the columns of predictions.csv.

        Args:
            nodes, edges: paths or DataFrames, with the columns that the model was trained on. `nodes` may be a list.
            data: in their place, a networkx graph or a graph file; or a torch_geometric `Data` in which the old nodes
                have their old numbers.
            all_labels: also read the labels of the model's own validation and test nodes.
            reading: keys of `dataset=files` that differ for these tables, such as `encoding`.
        """
        from ..runner.scorer import predict

        return predict(self.folder, nodes, edges, data, all_labels, reading)


def load_run(folder: str | PathLike[str]) -> Run:
    """Opens a folder that `pairnorm` or `run()` wrote, wherever it has been copied to."""
    path = Path(folder).expanduser().absolute()
    if not any((path / name).is_file() for name in ("run.json", "model.json", "model/model.json")):
        raise DataError(f"{folder} holds no run (no run.json or model.json). Give a folder that pairnorm wrote.")
    return Run(path)
