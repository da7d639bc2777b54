"""Runs Table 1's 100 % column for PubMed without ind.pubmed.allx: at that rate only the train nodes' features are read.

python examples/pubmed_train_features.py FOLDER [OVERRIDES]

FOLDER has ind.pubmed.{x,ally,ty,graph,test.index} of github.com/kimiyoung/planetoid. They are pickles, so give it
only files that you trust.
"""

import pickle
import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch_geometric.data import Data

from pairnorm_exp import run

VALIDATION_NODES = 500  # they follow the train nodes


def unpickle(folder: Path, part: str) -> Any:
    with warnings.catch_warnings(action="ignore"):  # the pickles use old scipy names
        return pickle.loads((folder / f"ind.pubmed.{part}").read_bytes(), encoding="latin1")


def read(folder: Path) -> Data:
    """Returns PubMed with the features of its train nodes, and NaN for those of all other nodes."""
    # The labels are one-hot. Those of the published test nodes have a file, and an order, of their own.
    other_labels = unpickle(folder, "ally").argmax(axis=1)
    test_labels = unpickle(folder, "ty").argmax(axis=1)
    test_nodes = np.loadtxt(folder / "ind.pubmed.test.index", int)
    y = np.concatenate([other_labels, test_labels])
    y[test_nodes] = test_labels

    train_features = unpickle(folder, "x").toarray()
    train_end, width = train_features.shape
    x = torch.full((len(y), width), torch.nan)
    x[:train_end] = torch.from_numpy(train_features)

    edges = []
    for node, neighbours in unpickle(folder, "graph").items():
        edges += [(node, neighbour) for neighbour in neighbours]

    nodes = torch.arange(len(y))
    val_end = train_end + VALIDATION_NODES
    return Data(
        x=x,
        edge_index=torch.tensor(edges).T,
        y=torch.from_numpy(y),
        train_mask=nodes < train_end,
        val_mask=(nodes >= train_end) & (nodes < val_end),
        test_mask=nodes >= val_end,
    )


def main() -> None:
    folder, *overrides = sys.argv[1:]
    column = ["experiment=table1", "missing_rate=1", "dataset.feature_norm=row_sum"]
    trials = run([*column, *overrides], data=read(Path(folder)))
    if len(trials):  # a dry run has none
        print((Path(trials.attrs["folder"]) / "table.md").read_text())


if __name__ == "__main__":
    main()
