import argparse
import os
import platform
from pathlib import Path

import torch

from . import cold_start, cores, memory, published, scale, speed

PARTS = {
    "speed": speed,
    "cores": cores,
    "scale": scale,
    "memory": memory,
    "published": published,
    "cold-start": cold_start,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/benchmark")
    parser.add_argument("part", nargs="?", default="speed", choices=PARTS)
    parser.add_argument("--data-root", type=Path, default=os.environ.get("PAIRNORM_DATA"), help="as data_root")
    parser.add_argument("--threads", type=int, help="default: 1 for speed and scale, else all")
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--datasets", nargs="+", help="speed: cora and citeseer. cold-start: folders of tables/")
    parser.add_argument("--models", nargs="+", help="speed, cores: models. memory: words of rows. published: checks")
    parser.add_argument("--depths", nargs="+", type=int, default=[2, 10, 30], help="of GCN and GAT")
    parser.add_argument(
        "--epochs", type=int, help="of GCN and GAT, on both sides (default: 1000 / depth, at least 100)"
    )
    parser.add_argument("--seeds", type=int, default=3, help="each is one interleaved round")
    parser.add_argument("--saved-seeds", type=int, default=3, help="cold-start: seeds for the saved model's score")
    parser.add_argument("--out", type=Path, help="published, cold-start: a CSV file for each seed's scores")
    args = parser.parse_args()
    beside = Path(__file__).parents[2] / "shared" / "data"
    args.data_root = args.data_root or (beside if beside.is_dir() else None)
    args.data = [f"data_root='{args.data_root}'"] if args.data_root else []
    args.threads = args.threads or (1 if args.part in ("speed", "scale") else torch.get_num_threads())
    kind = torch.backends.cpu.get_cpu_capability()
    print(f"{platform.machine()} {kind}, {args.threads} threads, {args.device}, torch {torch.__version__}", flush=True)
    PARTS[args.part].main(args)


if __name__ == "__main__":
    main()
