"""Generates a large graph in which neither the features nor the edges are enough to tell the classes apart."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch_geometric.data import Data

CLASSES = 5
COLUMNS = 25
EDGES_PER_NODE = 10
BARE_SHARE = 0.5
_WITHIN_CLASS = 0.15  # the share of edges that are made to stay in their class. With chance, 32 % do
_SIGNAL = 0.2  # the spread of the classes' means in each column, beside a noise of 1
_SPLIT_SHARES = {"train": 0.6, "val": 0.2, "test": 0.2}


class WeakGraph(NamedTuple):
    """Holds the generated graph in arrays."""

    x: np.ndarray  # (nodes, columns), with NaN in the rows of bare nodes
    ends: np.ndarray  # (2, edges), each edge in one direction
    y: np.ndarray
    split: np.ndarray  # (nodes,): train, val or test

    @classmethod
    def of_size(cls, nodes: int, seed: int = 0) -> "WeakGraph":
        rng = np.random.default_rng(seed)
        class_means = _SIGNAL * rng.standard_normal((CLASSES, COLUMNS), np.float32)
        y = rng.integers(CLASSES, size=nodes)
        x = class_means[y] + rng.standard_normal((nodes, COLUMNS), np.float32)
        x[rng.random(nodes) < BARE_SHARE] = np.nan

        edges = EDGES_PER_NODE * nodes
        source, anywhere = rng.integers(nodes, size=(2, edges))
        by_class = np.argsort(y, kind="stable")
        class_sizes = np.bincount(y)
        class_starts = class_sizes.cumsum() - class_sizes
        in_class = by_class[class_starts[y[source]] + rng.integers(class_sizes[y[source]])]
        target = np.where(rng.random(edges) < _WITHIN_CLASS, in_class, anywhere)
        split = rng.choice(list(_SPLIT_SHARES), size=nodes, p=list(_SPLIT_SHARES.values()))
        return cls(x=x, ends=np.stack([source, target]), y=y, split=split)

    def as_data(self) -> Data:
        masks = {f"{part}_mask": torch.from_numpy(self.split == part) for part in _SPLIT_SHARES}
        return Data(torch.from_numpy(self.x), torch.from_numpy(self.ends), y=torch.from_numpy(self.y), **masks)

    def as_tables(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Returns the node table and the edge table."""
        nodes = pd.DataFrame(self.x, columns=[f"x{number}" for number in range(COLUMNS)])
        nodes = nodes.assign(id=np.arange(len(nodes)), label=self.y, split=self.split)
        return nodes, pd.DataFrame({"source": self.ends[0], "target": self.ends[1]})
