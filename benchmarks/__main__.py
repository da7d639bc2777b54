import argparse
import os
import platform
from pathlib import Path

import torch

from . import cold_start, published, scale, speed


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/benchmark")
    parser.add_argument("part", nargs="?", default="speed", choices=["speed", "scale", "published", "cold-start"])
    parser.add_argument("--data-root", type=Path, default=os.environ.get("PAIRNORM_DATA"), help="as data_root")
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--datasets", nargs="+", help="speed: cora and citeseer. cold-start: folders of tables/")
    parser.add_argument("--models", nargs="+", help="speed: of sgc, gcn, gat. published: names of checks")
    parser.add_argument("--depths", nargs="+", type=int, default=[2, 10, 30], help="of GCN and GAT")
    parser.add_argument("--epochs", type=int, help="of GCN and GAT, on both sides (default: 200 / depth, at least 20)")
    parser.add_argument("--seeds", type=int, default=3, help="each is one interleaved round")
    parser.add_argument("--saved-seeds", type=int, default=3, help="cold-start: seeds for the saved model's score")
    args = parser.parse_args()
    beside = Path(__file__).parents[2] / "shared" / "data"
    args.data_root = args.data_root or (beside if beside.is_dir() else None)
    kind = torch.backends.cpu.get_cpu_capability()
    print(f"{platform.machine()} {kind}, {args.threads} threads, {args.device}, torch {torch.__version__}", flush=True)
    {"speed": speed, "scale": scale, "published": published, "cold-start": cold_start}[args.part].main(args)


if __name__ == "__main__":
    main()
