"""Computes one cell of Table 1 of the PairNorm paper (Zhao and Akoglu, ICLR 2020), without the runner.

Features are hidden outside the train set. SGC with PairNorm is trained at every depth and scale, validation chooses
one of them, and that one's test accuracy is the cell. This script gives the same cell as the command, more slowly:

    python examples/table1.py --dataset cora --missing-rate 1
    pairnorm experiment=table1 dataset=cora missing_rate=1 norm=pairnorm
"""

import argparse
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pairnorm_exp.data import Graph
from pairnorm_exp.data.dataset import Dataset
from pairnorm_exp.data.geometric import from_geometric
from pairnorm_exp.data.missing import outside_train
from pairnorm_exp.data.prepare import without_test_labels
from pairnorm_exp.data.public import planetoid
from pairnorm_exp.data.synthetic import citation_graph
from pairnorm_exp.nn import PairNorm
from pairnorm_exp.nn.sgc import HeadDropout

DEPTHS = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 15, 20, 25, 30, 35, 40, 50, 60]
SCALES = [0.1, 1, 10, 50, 100]
CORA_URL = "https://raw.githubusercontent.com/kimiyoung/planetoid/af6abf468a772cc055bec88c52e4d6f51b7c37e3/data"


def graph_with_missing_features(dataset: Dataset, missing_rate: float, seed: int) -> Graph:
    """Returns all that a model may see: no test label, and zeros for a share of the nodes outside the train set."""
    graph = without_test_labels(dataset, fold=0)
    is_hidden = outside_train(graph, missing_rate, np.random.default_rng(seed))
    x = graph.x.masked_fill(is_hidden, 0)
    return replace(graph, features=F.normalize(x, p=1))  # each row that is left sums to 1


def propagate(graph: Graph, depth: int, scale: float) -> Tensor:
    """Returns SGC's features, (nodes, features). PairNorm keeps the nodes apart as each step averages neighbours."""
    norm = PairNorm(scale)
    h = norm(graph.x)
    for _ in range(depth):
        h = norm(graph.propagate(h))
    return h


def train_head(h: Tensor, graph: Graph, epochs: int, seed: int) -> tuple[float, Tensor]:
    """Trains a linear classifier on h. Returns its best validation accuracy, and all nodes' logits in that epoch."""
    torch.manual_seed(seed)
    head = nn.Linear(graph.num_features, graph.num_classes)
    dropout = HeadDropout(seed)  # ordinary dropout, with the very masks that the runner draws
    optimizer = torch.optim.Adam(head.parameters(), lr=0.005, weight_decay=5e-4)
    h_train, h_val = h[graph.train], h[graph.val]
    best_accuracy = -1.0
    for _ in range(epochs):
        optimizer.zero_grad()
        logits = head(dropout.apply(h_train, torch.arange(len(h_train)), p=0.6))
        F.cross_entropy(logits, graph.y[graph.train]).backward()
        optimizer.step()
        with torch.no_grad():
            val_accuracy = accuracy(head(h_val), graph.y[graph.val])
            if val_accuracy > best_accuracy:
                best_accuracy = val_accuracy
                best_logits = head(h)
    return best_accuracy, best_logits


def accuracy(logits: Tensor, labels: Tensor) -> float:
    return float((logits.argmax(1) == labels).double().mean())


def main() -> None:
    parser = argparse.ArgumentParser(description="Computes one cell of Table 1.")
    parser.add_argument("--dataset", choices=["cora", "synthetic"], default="cora")
    parser.add_argument("--data-root", type=Path, help="the folder of the datasets; by default, your cache folder")
    parser.add_argument("--missing-rate", type=float, default=1.0)
    parser.add_argument("--depths", type=int, nargs="+", default=DEPTHS)
    parser.add_argument("--scales", type=float, nargs="+", default=SCALES)
    parser.add_argument("--epochs", type=int, default=1500)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    if options.dataset == "cora":
        dataset = from_geometric(planetoid("Cora", CORA_URL, options.data_root), source="Cora")
    else:
        dataset = citation_graph()
    graph = graph_with_missing_features(dataset, options.missing_rate, options.seed)

    best_accuracy = -1.0
    for depth, scale in product(sorted(options.depths), sorted(options.scales)):
        val_accuracy, logits = train_head(propagate(graph, depth, scale), graph, options.epochs, options.seed)
        print(f"depth {depth}, scale {scale:g}: validation accuracy {val_accuracy:.4f}")
        if val_accuracy > best_accuracy:  # a tie goes to the shallower, and then to the smaller scale
            best_accuracy = val_accuracy
            chosen_depth, chosen_scale, chosen_logits = depth, scale, logits

    # The paper tests on all nodes that neither train nor validate. Their labels are read here for the first time.
    is_test = graph.y < 0
    test_accuracy = accuracy(chosen_logits[is_test], dataset.y[is_test])
    print(f"Validation chose depth {chosen_depth} and scale {chosen_scale:g}: test accuracy {test_accuracy:.4f}")


if __name__ == "__main__":
    main()
