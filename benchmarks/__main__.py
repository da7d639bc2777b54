"""Reads the options of scripts/benchmark, and runs the part that they name."""

import argparse
import os
import platform
from pathlib import Path

import torch

from . import (
    beside,
    cold_start,
    cores,
    large,
    memory,
    million,
    plug_in_norm,
    published,
    relations,
    rivals,
    scale,
    speed,
    table1,
    tuning,
    updates,
    wide,
)

PARTS = {
    "speed": speed,
    "table1": table1,
    "tune": tuning,
    "cores": cores,
    "plug-in": plug_in_norm,
    "rivals": rivals,
    "wide": wide,
    "scale": scale,
    "large": large,
    "million": million,
    "memory": memory,
    "published": published,
    "cold-start": cold_start,
    "relations": relations,
    "updates": updates,
    "one-row": beside,
    "auto-cost": beside,
}
_ON_ONE_THREAD = ("speed", "tune", "plug-in", "rivals", "wide", "scale", "large", "updates", "one-row", "auto-cost")


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/benchmark")
    parser.add_argument("part", nargs="?", default="speed", choices=PARTS)
    parser.add_argument("--data-root", type=Path, default=os.environ.get("PAIRNORM_DATA"), help="as data_root")
    parser.add_argument("--threads", type=int, help=f"default: 1 for {', '.join(_ON_ONE_THREAD)}, else all")
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--datasets", nargs="+", help="speed, table1: datasets. cold-start, relations: tasks")
    parser.add_argument("--models", nargs="+", help="models. For memory, words of rows. For published, checks")
    parser.add_argument("--depths", nargs="+", type=int, default=[2, 10, 30], help="of GCN and GAT")
    parser.add_argument(
        "--epochs", type=int, help="of GCN and GAT, on both sides (default: 1000 / depth, at least 100)"
    )
    parser.add_argument("--seeds", type=int, default=3, help="each is one interleaved round")
    parser.add_argument("--first-seed", type=int, default=0, help="table1: the seed to start from")
    parser.add_argument("--saved-seeds", type=int, default=3, help="cold-start: seeds for the saved model's score")
    parser.add_argument("--beside", type=Path, help="one-row, auto-cost: the checkout to compare with")
    parser.add_argument("--out", type=Path, help="table1, published, cold-start, relations: a CSV file of the scores")
    return parser.parse_args()


def main() -> None:
    args = _parse_arguments()
    shared_data = Path(__file__).parents[2] / "shared" / "data"
    if not args.data_root and shared_data.is_dir():
        args.data_root = shared_data
    args.data = [f"data_root='{args.data_root}'"] if args.data_root else []  # the overrides that find the data
    if not args.threads:
        args.threads = 1 if args.part in _ON_ONE_THREAD else torch.get_num_threads()
    processor = f"{platform.machine()} {torch.backends.cpu.get_cpu_capability()}"
    print(f"{processor}, {args.threads} threads, {args.device}, torch {torch.__version__}", flush=True)
    PARTS[args.part].main(args)


if __name__ == "__main__":
    main()
