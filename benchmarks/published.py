"""Each method on Cora beside a published accuracy. docs/methods.md gives the sources."""

from argparse import Namespace

import numpy as np
import torch
from torch_geometric.data import Data
from torch_geometric.transforms import LargestConnectedComponents

from pairnorm_exp.app.api import compose_jobs
from pairnorm_exp.runner.datasets import Datasets

from .isolation import quietly

_KIPF = "adjacency=sym depth=2 model.dropout=0.5 train.lr=0.01 train.epochs=200"
_FILLED = (
    f"model=gcn {_KIPF} train.lr=0.005 train.weight_decay=0 missing_pattern=entries missing_pattern.spare_train=false"
)
PUBLIC_SPLIT = {
    "sgc": (
        0.810,
        "model=sgc depth=2 adjacency=sym model.dropout=0 train.lr=0.2 train.epochs=100 train.weight_decay=1e-5",
    ),
    "gcn": (0.815, f"model=gcn model.hidden=16 {_KIPF}"),
    "gat": (0.830, "model=gat model.heads=8 depth=2 train.patience=100"),
    "mlp": (0.551, "model=mlp train.patience=100"),
    "label_propagation": (0.680, "model=label_propagation depth=50"),
    "deepwalk": (0.672, "model=deepwalk"),
    "iterative": (0.751, "model=iterative"),
    "dgi": (0.823, "model=dgi"),
    "gmnn": (0.834, "model=gmnn"),
    "sage": (0.833, "model=sage"),
    "appnp": (0.837, "model=appnp"),
    "jumping_knowledge": (0.802, f"model=gcn {_KIPF} depth=4 model.jumping_knowledge=cat"),
    "drop_edge": (0.828, f"model=gcn {_KIPF} model.drop_edge=0.3"),
    "gcnii": (0.855, "model=gcnii select_by=val_loss"),
}
# Rossi et al.'s setting: the largest component, random splits, and 99 % of all values missing.
RANDOM_SPLITS = {
    "all_features": _FILLED,
    "feature_propagation": f"{_FILLED} missing_rate=0.99 impute=feature_propagation",
    "pcfi": f"{_FILLED} missing_rate=0.99 impute=pcfi",
}


def _largest_component(overrides: list[str], splits: int) -> Data:
    """20 train nodes per class, validation nodes up to 1500 in all, and the rest for testing."""
    cora = Datasets().get(compose_jobs(["dataset=cora", *overrides])[0].config)
    data = LargestConnectedComponents()(Data(cora.x, cora.edge_index, y=cora.y))
    parts = torch.full((data.num_nodes, splits), 2)
    for split in range(splits):
        development = torch.from_numpy(np.random.default_rng(split).permutation(data.num_nodes)[:1500])
        parts[development, split] = 1
        for label in data.y.unique():
            parts[development[data.y[development] == label][:20], split] = 0
    data.train_mask, data.val_mask, data.test_mask = (parts == part for part in range(3))
    return data


def main(args: Namespace) -> None:
    common = ["norm=none", f"threads={args.threads}", f"device={args.device}"]
    common += [f"data_root='{args.data_root}'"] if args.data_root else []
    print("| check | published | ours | runs | difference |\n|---|--:|--:|--:|--:|")
    for name in args.models or [*PUBLIC_SPLIT, *RANDOM_SPLITS]:
        if name in PUBLIC_SPLIT:
            figure, overrides = PUBLIC_SPLIT[name]
            cora = ["dataset=cora", "dataset.split=public", f"seed={list(range(args.seeds))}"]
            scores = quietly([*common, *cora, *overrides.split()]).test_acc
            shown, difference = f"{figure:.3f}", f"{scores.mean() - figure:+.3f}"
        else:
            scores = quietly([*common, *RANDOM_SPLITS[name].split()], _largest_component(common, args.seeds)).test_acc
            shown = difference = ""
        spread = f"±{scores.std():.3f}" if len(scores) > 1 else ""
        print(f"| {name} | {shown} | {scores.mean():.3f}{spread} | {len(scores)} | {difference} |", flush=True)
