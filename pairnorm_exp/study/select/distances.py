"""Breaks test accuracy down by the distance to the nearest node with features."""

import math
from collections import Counter
from typing import NamedTuple

import pandas as pd

from .cells import Cell

NO_PATH = -1  # the distance of a node that no path joins to any features


class Count(NamedTuple):
    """Holds how many test nodes there are and how many are predicted rightly, as means over the runs."""

    nodes: float
    correct: float


def by_distance(cell: Cell) -> dict[int, Count]:
    """Returns the chosen trials' counts at each distance, in rising order."""
    nodes: Counter[int] = Counter()
    correct: Counter[int] = Counter()
    for run in cell.chosen.by_distance:
        for distance, run_nodes, run_correct in run:
            nodes[distance] += run_nodes
            correct[distance] += run_correct
    runs = len(cell.chosen)
    return {distance: Count(nodes[distance] / runs, correct[distance] / runs) for distance in sorted(nodes)}


def counts_differ_between_runs(cell: Cell) -> bool:
    """Says whether the chosen trials have different numbers of test nodes at some distance."""
    counts = {tuple((distance, nodes) for distance, nodes, _ in run) for run in cell.chosen.by_distance}
    return len(counts) > 1


def share_without_features(cell: Cell) -> float:
    """Returns the share of test nodes that had no feature at all, whether they were hidden or came without any."""
    counts = by_distance(cell)
    without_features = sum(count.nodes for distance, count in counts.items() if distance != 0)
    if not without_features:
        return 0.0
    return without_features / sum(count.nodes for count in counts.values())


def share_cut_off(cell: Cell) -> float:
    """Returns the share of test nodes that have no path to any node with features."""
    counts = by_distance(cell)
    if NO_PATH not in counts:
        return 0.0
    return counts[NO_PATH].nodes / sum(count.nodes for count in counts.values())


def distance_rows(cells: list[Cell]) -> pd.DataFrame:
    """Returns the rows of by_distance.csv. A regression has the counts, and no accuracy."""
    rows = []
    for cell in cells:
        for distance, count in by_distance(cell).items():
            values = {
                "distance": math.inf if distance == NO_PATH else distance,
                "nodes": count.nodes,
                "test_acc": count.correct / count.nodes if cell.has_accuracy else math.nan,
            }
            rows.append(cell.fixed | values)
    return pd.DataFrame(rows, columns=[*cells[0].fixed, "distance", "nodes", "test_acc"])
