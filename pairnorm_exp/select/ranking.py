"""Methods ranked by validation, each against a baseline: by default PairNorm-SGC."""

import math
from typing import NamedTuple

import pandas as pd

from .cells import Cell, rank
from .comparisons import Difference, paired_difference

_REFERENCE = {"model": "sgc", "norm": "pairnorm", "impute": "zero"}
References = dict[Cell, Cell]  # what each cell is compared with


class Place(NamedTuple):
    cell: Cell
    difference: Difference | None


def rankings(cells: list[Cell], references: References | None = None) -> list[list[Place]]:
    """The cells of one dataset and split: a ranking for each task and metric, the best first."""
    contests: dict[tuple[float, str, tuple[str, ...]], list[Cell]] = {}
    for cell in cells:
        contests.setdefault((cell.rate, cell.metric.name, cell.task), []).append(cell)
    return [_ranked(contests[key], references) for key in sorted(contests)]


def _ranked(cells: list[Cell], references: References | None) -> list[Place]:
    alike = (c for c in cells if all((c.trials[key] == value).all() for key, value in _REFERENCE.items()))
    if references is None:
        usual = next(alike, None)
        references = {cell: usual for cell in cells if usual and usual is not cell}
    return [
        Place(cell, paired_difference(cell, references[cell]) if cell in references else None)
        for cell in sorted(cells, key=lambda cell: (math.inf,) if cell.chosen.empty else rank(cell.chosen))
    ]


def leaderboard_rows(panels: list[list[Cell]], references: References | None) -> pd.DataFrame:
    """leaderboard.csv. It alone has seconds, which differ from run to run."""
    rows = []
    for ranking in (ranking for cells in panels for ranking in rankings(cells, references)):
        for place, (cell, difference) in enumerate(ranking, 1):
            row = cell.fixed | {"rank": place, "depth": cell.chosen.depth.max(), "trials": len(cell.trials) - cell.gaps}
            row |= cell.accuracies | {"seconds": cell.trials.seconds.sum()}
            row |= dict(zip(("difference", "low", "high"), difference or [math.nan] * 3, strict=False))
            scores = (f"{part}_{cell.metric.name}" for part in ("val", "test"))
            rows.append(row | {name: cell.chosen[name].mean() for name in scores})
    return pd.DataFrame(rows).astype({"depth": "Int64"})
