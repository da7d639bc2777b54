"""Times an epoch of a GCN whose PairNorm is a plug-in, beside one with the built-in PairNorm."""

import statistics
from argparse import Namespace

import torch
from torch import Tensor, nn

from .speed import median_and_range, timed_trials, usual_epochs


class OwnPairNorm(nn.Module):
    """PairNorm as a researcher would write it."""

    def __init__(self, scale: float = 1.0) -> None:
        super().__init__()
        self.scale = scale

    def forward(self, x: Tensor) -> Tensor:
        x = x - x.mean(0)
        return self.scale * x / torch.sqrt(1e-6 + x.pow(2).sum(1).mean())


def main(args: Namespace) -> None:
    """Prints a row for each depth."""
    print("| dataset | depth | built in, ms | plug-in, ms | ratio (range) |\n|---|--:|--:|--:|--:|")
    for dataset in args.datasets or ["cora"]:
        for depth in args.depths:
            epochs = args.epochs or usual_epochs(depth)
            common = [*args.data, f"dataset={dataset}", "model=gcn", f"depth={depth}"]
            built_in_seconds = []
            plug_in_seconds = []
            ratios = []
            for seed in range(args.seeds):
                overrides = [*common, f"seed={seed}", f"train.epochs={epochs}", f"device={args.device}"]
                built_in, _ = timed_trials([*overrides, "norm=pairnorm"], args.threads)
                plug_in, _ = timed_trials([*overrides, f"norm={__name__}.OwnPairNorm"], args.threads)
                built_in_seconds.append(built_in)
                plug_in_seconds.append(plug_in)
                ratios.append(plug_in / built_in)
            built_in_ms = 1000 * statistics.median(built_in_seconds) / epochs
            plug_in_ms = 1000 * statistics.median(plug_in_seconds) / epochs
            row = f"| {dataset} | {depth} | {built_in_ms:.2f} | {plug_in_ms:.2f} | {median_and_range(ratios)} |"
            print(row, flush=True)
