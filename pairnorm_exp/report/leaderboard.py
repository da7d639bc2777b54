"""Methods ranked at each missing rate."""

import math
from collections.abc import Iterator
from itertools import chain

import pandas as pd

from ..select.cells import Cell, rank
from ..select.comparisons import Difference, paired_difference
from ..select.results import Results, accuracies
from .naming import label, panels, percent
from .tables import GAP, Entry, Table, caveats, depth_text, mean_text, rate_of


def _ranked(cells: list[Cell]) -> Iterator[tuple[Cell, Difference | None]]:
    """Cells of one missing rate, best validation score first, each against PairNorm-SGC."""

    def order(cell: Cell) -> float:
        return math.inf if cell.chosen.empty else rank(cell.chosen)[0]

    wanted = ["sgc", "pairnorm", "zero"]
    reference = next((c for c in cells if (c.trials[["model", "norm", "impute"]] == wanted).all(axis=None)), None)
    for cell in sorted(cells, key=order):
        difference = paired_difference(cell, reference) if reference and reference is not cell else None
        yield cell, difference if difference and difference.pairs else None


def _by_rate(cells: list[Cell]) -> dict[float, list[Cell]]:
    return {
        rate: [cell for cell in cells if rate_of(cell) == rate] for rate in sorted({rate_of(cell) for cell in cells})
    }


def leaderboard_rows(results: Results) -> pd.DataFrame:
    """leaderboard.csv. It alone has seconds, which differ from run to run."""
    rows = []
    for cells in chain.from_iterable(_by_rate(panel).values() for panel in panels(results).values()):
        for place, (cell, difference) in enumerate(_ranked(cells), 1):
            row = cell.fixed | {"rank": place, "depth": depth_text(cell), "trials": len(cell.trials) - cell.gaps}
            row |= accuracies(cell) | {"seconds": cell.trials.seconds.sum()}
            rows.append(row | dict(zip(("difference", "low", "high"), difference or [math.nan] * 3, strict=False)))
    return pd.DataFrame(rows)


def leaderboard_tables(results: Results, panel: str, cells: list[Cell]) -> Iterator[Table]:
    how = (
        "Ranked by validation. s: seconds for all of a method's trials. "
        "Last column: the paired difference from sgc_pairnorm ± half its 95 % interval; with one seed, no claim."
    )
    by_rate = _by_rate(cells)
    for rate, alike in by_rate.items():
        rows: list[list[Entry]] = []
        for cell, difference in _ranked(alike):
            against = f"{difference.mean:+.3f}" if difference else ""
            against += f"±{difference.high - difference.mean:.3f}" if difference and difference.pairs > 1 else ""
            val = f"{cell.chosen.val_acc.mean():.3f}" if len(cell.chosen) else GAP
            counts = depth_text(cell), f"{len(cell.trials) - cell.gaps}", f"{cell.trials.seconds.sum():.0f}"
            scores = Entry(val, best=not rows and val != GAP), Entry(mean_text(cell))
            rows.append([Entry(label(cell.fixed, results)), *scores, *map(Entry, (*counts, against))])
        header = ["method", "val", "test", "depth", "trials", "s", "difference"]
        notes = [how] * (rate == max(by_rate)) + list(caveats(results, alike))
        yield Table(f"{results.title or 'Leaderboard'}: {panel}, {percent(rate)} missing", header, rows, notes)
