"""Table 1's 100 % column for PubMed, without ind.pubmed.allx: at that rate only the train nodes' features are read.

python examples/pubmed_train_features.py FOLDER [OVERRIDES]

FOLDER has ind.pubmed.{x,ally,ty,graph,test.index} of github.com/kimiyoung/planetoid. They are pickles, so give it
only files that you trust.
"""

import pickle
import sys
import warnings
from pathlib import Path

import numpy as np
import torch
from torch_geometric.data import Data

from pairnorm_exp import run

VALIDATION = 500  # they follow the train nodes


def read(folder: Path) -> Data:
    with warnings.catch_warnings(action="ignore"):  # the pickles use old scipy names
        known, labels, test_labels, links = (
            pickle.loads((folder / f"ind.pubmed.{part}").read_bytes(), encoding="latin1")
            for part in ("x", "ally", "ty", "graph")
        )
    y = np.concatenate([labels, test_labels]).argmax(1)
    y[np.loadtxt(folder / "ind.pubmed.test.index", int)] = test_labels.argmax(1)
    train, features = known.shape
    x = torch.full((len(y), features), torch.nan)
    x[:train] = torch.from_numpy(known.toarray())
    edges = torch.tensor([(node, other) for node, others in links.items() for other in others]).T
    part = torch.bucketize(torch.arange(len(y)), torch.tensor([train, train + VALIDATION]), right=True)
    return Data(x, edges, y=torch.from_numpy(y), train_mask=part == 0, val_mask=part == 1, test_mask=part == 2)


if __name__ == "__main__":
    column = ["experiment=table1", "missing_rate=1", "dataset.feature_norm=row_sum"]
    trials = run([*column, *sys.argv[2:]], data=read(Path(sys.argv[1])))
    if len(trials):
        print((Path(trials.attrs["folder"]) / "table.md").read_text())
