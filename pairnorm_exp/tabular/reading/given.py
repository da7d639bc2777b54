"""Reads DataFrames and networkx graphs as files would be read, with the config's keys for the columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from ...data.dataset import Dataset
from ...data.load import GivenData
from ...plan import targets
from ...plan.component import Component
from .files import read_files, read_graph


@dataclass(frozen=True)
class GivenTables(GivenData):
    """An estimator's DataFrames."""

    nodes: pd.DataFrame
    edges: Sequence[pd.DataFrame]

    def read(self, loader: Component) -> Dataset:
        options = {key: value for key, value in loader.options.items() if key not in ("nodes", "edges")}
        reader = targets.typed("dataset", targets.naming(read_files, options))
        return targets.call(reader, self.nodes, list(self.edges))


@dataclass(frozen=True)
class GivenNetwork(GivenData):
    """A networkx graph that `run()` was given."""

    graph: Any

    def read(self, loader: Component) -> Dataset:
        options = {key: value for key, value in loader.options.items() if key != "path"}
        reader = targets.naming(read_graph, options)
        targets.check_call("dataset", replace(reader, name="graph"), self.graph)
        return targets.call(targets.typed("dataset", reader), self.graph)
