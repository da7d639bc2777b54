"""Times an epoch of a GCN whose PairNorm is a plug-in, beside one with the built-in PairNorm."""

import statistics
from argparse import Namespace

import torch
from torch import Tensor, nn

from .speed import timed_trials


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
            epochs = args.epochs or max(100, 1000 // depth)
            common = [*args.data, f"dataset={dataset}", "model=gcn", f"depth={depth}"]
            rounds = []
            for seed in range(args.seeds):
                overrides = [*common, f"seed={seed}", f"train.epochs={epochs}", f"device={args.device}"]
                norms = ("pairnorm", f"{__name__}.OwnPairNorm")
                rounds.append([timed_trials([*overrides, f"norm={norm}"], args.threads)[0] for norm in norms])
            built_in, plug_in = (1000 * statistics.median(seconds) / epochs for seconds in zip(*rounds, strict=True))
            ratios = [theirs / ours for ours, theirs in rounds]
            ratio = f"{statistics.median(ratios):.2f} ({min(ratios):.2f}–{max(ratios):.2f})"
            print(f"| {dataset} | {depth} | {built_in:.2f} | {plug_in:.2f} | {ratio} |", flush=True)
