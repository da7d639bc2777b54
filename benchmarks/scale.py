"""Measures the time and memory of whole runs on generated graphs, up to the size of ogbn-arxiv."""

import time
from argparse import Namespace

import torch
from torch_geometric.data import Data

from pairnorm_exp.data.synthetic import citation_graph

from .isolation import run_isolated, run_quietly

NODES = 170_000
EDGES = 1_200_000
FEATURES = 128
CLASSES = 40
EPOCHS = 5
_WARM_UP_NODES = 40 * CLASSES
TABLE1_DEPTHS = "[1,2,3,4,5,6,7,8,9,10,15,20,25,30,35,40,50,60]"
CASES = [  # the graph's share of the full size, the model, the depth
    (0.1, "sgc", TABLE1_DEPTHS),
    (1, "sgc", TABLE1_DEPTHS),
    (0.1, "gcn", "10"),
    (1, "gcn", "10"),
    (1, "sgc", "6"),
    (1, "sgc", "60"),
    (0.1, "gcn", "100"),
]


def _generated_graph(nodes: int) -> Data:
    """Returns a graph with ogbn-arxiv's mean degree, whose features are dense and signed, like embeddings."""
    mean_degree = 2 * EDGES / NODES
    graph = citation_graph(nodes, FEATURES, CLASSES, mean_degree)
    noise = torch.randn(graph.x.shape, generator=torch.Generator().manual_seed(0))
    return Data(graph.x + 0.1 * noise, graph.edge_index, y=graph.y)


def _seconds_of_run(share: float, overrides: list[str]) -> float:
    overrides = [*overrides, "dataset.split=random", "dataset.fractions=[0.54,0.18]"]  # ogbn-arxiv's shares
    run_quietly([*overrides, "depth=3", "train.epochs=1"], _generated_graph(_WARM_UP_NODES))  # loads the kernels
    data = _generated_graph(int(NODES * share))
    start = time.perf_counter()
    run_quietly([*overrides, f"train.epochs={EPOCHS}"], data)
    return time.perf_counter() - start


def main(args: Namespace) -> None:
    """Prints a row for each case."""
    print(f"Whole runs with PairNorm, {EPOCHS} epochs, {FEATURES} dense features, {CLASSES} classes.\n")
    print("| nodes | edges | model | depth | seconds | peak GiB |\n|--:|--:|---|--:|--:|--:|")
    for share, model, depth in CASES:
        overrides = [f"model={model}", f"depth={depth}", f"threads={args.threads}", f"device={args.device}"]
        seconds, peak = run_isolated(_seconds_of_run, share, overrides)
        size = f"{NODES * share:,.0f} | {EDGES * share:,.0f}"
        depth_text = "18 depths to 60" if depth == TABLE1_DEPTHS else depth
        print(f"| {size} | {model} | {depth_text} | {seconds:.1f} | {peak:.2f} |", flush=True)
