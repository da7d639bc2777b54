"""Runs each method on Cora's public split, and sets its accuracy beside a published one."""

from argparse import Namespace

import pandas as pd

from .isolation import run_quietly
from .speed import spread

# The settings of the papers on GCN (Kipf and Welling) and on SGC (Wu et al.).
_KIPF = "adjacency=sym depth=2 model.dropout=0.5 train.lr=0.01 train.epochs=200"
_WU = "depth=2 adjacency=sym model.dropout=0 train.lr=0.2 train.epochs=100 train.weight_decay=1e-5"

# For each method: the published accuracy, its source, and our overrides.
CHECKS = {
    "sgc": (0.810, "its paper", f"model=sgc {_WU}"),
    "gcn": (0.815, "its paper", f"model=gcn model.hidden=16 {_KIPF}"),
    "gat": (0.830, "its paper", "model=gat model.heads=8 depth=2 train.patience=100"),
    "dgi": (0.823, "its paper", "model=dgi"),
    "gmnn": (0.834, "its authors' repository", "model=gmnn"),
    "gcnii": (0.855, "its authors' repository", "model=gcnii select_by=val_loss"),
    "drop_edge": (0.828, "its authors' repository", f"model=gcn {_KIPF} model.drop_edge=0.3"),
    "jumping_knowledge": (0.802, "DropEdge's repository", f"model=gcn {_KIPF} depth=4 model.jumping_knowledge=cat"),
    "mlp": (0.551, "the GAT paper", "model=mlp train.patience=100"),
    "label_propagation": (0.680, "the GAT paper", "model=label_propagation depth=50"),
    "deepwalk": (0.672, "the GAT paper", "model=deepwalk"),
    "iterative": (0.751, "the GAT paper", "model=iterative"),
    "sage": (0.833, "DGL's example", "model=sage"),
    "appnp": (0.837, "DGL's example", "model=appnp"),
    "dagnn": (0.841, "Chen et al. (2022)", "model=dagnn depth=16"),
    "gprgnn": (0.837, "Chen et al. (2022)", "model=gprgnn depth=16"),
}


def main(args: Namespace) -> None:
    """Prints a row for each method, and writes each seed's accuracy to --out."""
    common = ["dataset=cora", "dataset.split=public", "norm=none", f"seed={list(range(args.seeds))}", *args.data]
    common += [f"threads={args.threads}", f"device={args.device}"]
    print("| method | published | ours | runs | difference |\n|---|--:|--:|--:|--:|")
    rows = []
    for name in args.models or CHECKS:
        figure, source, overrides = CHECKS[name]
        trials = run_quietly([*common, *overrides.split()])
        ours = trials.test_acc
        print(f"| {name} | {figure:.3f} | {spread(ours)} | {len(ours)} | {ours.mean() - figure:+.3f} |", flush=True)
        columns = {"method": name, "source": source, "published": f"{figure:.3f}", "seed": trials.seed, "ours": ours}
        rows.append(pd.DataFrame(columns))
        if args.out:
            pd.concat(rows).to_csv(args.out, index=False)
