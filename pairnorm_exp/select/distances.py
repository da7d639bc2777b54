"""Test accuracy by distance to the nearest node with features."""

import math
from collections import Counter
from typing import NamedTuple

import pandas as pd

from .cells import Cell

NO_PATH = -1


class Count(NamedTuple):
    nodes: float  # per run
    correct: float


def by_distance(cell: Cell) -> dict[int, Count]:
    nodes, correct = Counter[int](), Counter[int]()
    for run in cell.chosen.by_distance:
        for distance, count, right in run:
            nodes[distance] += count
            correct[distance] += right
    return {d: Count(nodes[d] / len(cell.chosen), correct[d] / len(cell.chosen)) for d in sorted(nodes)}


def share_cut_off(cell: Cell) -> float:
    counts = by_distance(cell)
    return counts[NO_PATH].nodes / sum(one.nodes for one in counts.values()) if NO_PATH in counts else 0.0


def distance_rows(cells: list[Cell]) -> pd.DataFrame:
    """by_distance.csv"""
    rows = [
        cell.fixed | {"distance": math.inf if d < 0 else d, "nodes": one.nodes, "test_acc": one.correct / one.nodes}
        for cell in cells
        for d, one in by_distance(cell).items()
    ]
    return pd.DataFrame(rows, columns=[*cells[0].fixed, "distance", "nodes", "test_acc"])
