"""Cells → tables of text, in no particular markup."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain

import pandas as pd

from ..select.cells import Cell
from ..select.comparisons import Difference, at_top_of_grid, paired_difference, published, without_norm
from ..select.results import Results
from .naming import label, percent, value_text

GAP = "gap"
_FAR = 6  # distances from here on share a row


@dataclass(frozen=True)
class Entry:
    text: str
    beside: str = ""  # the chosen depth
    best: bool = False


@dataclass
class Table:
    title: str
    header: list[str]
    rows: list[list[Entry]]
    notes: list[str] = field(default_factory=list)
    headline: bool = True  # shown in the terminal too


def mean_text(cell: Cell, score: str = "test_acc") -> str:
    values = cell.chosen[score]
    if values.empty:
        return GAP
    spread = f"±{values.std():.3f}" if len(values) > 1 else ""
    return f"{values.mean():.3f}{spread}{'†' if cell.gaps else ''}"


def depth_text(cell: Cell) -> str:
    return "" if cell.chosen.empty else f"{cell.chosen.depth.iloc[0]}"


def rate_of(cell: Cell) -> float:
    return cell.fixed.get("missing_rate", cell.trials.missing_rate.iloc[0])


def _row(results: Results, cell: Cell, *texts: str) -> list[Entry]:
    rate = percent(rate_of(cell)) if "missing_rate" in cell.fixed else "chosen"
    return [Entry(text) for text in (label(cell.fixed, results), rate, *texts)]


def accuracy_table(results: Results, panel: str, cells: list[Cell]) -> Table:
    """Table 1's layout: a row per method, a column per missing rate."""
    rates = sorted({rate_of(cell) for cell in cells})
    top = {rate: pd.Series([c.chosen.test_acc.mean() for c in cells if rate_of(c) == rate]).max() for rate in rates}
    rows: dict[str, list[Entry]] = {}
    for cell in cells:
        name = label(cell.fixed, results)
        row = rows.setdefault(name, [Entry(name), *[Entry("")] * len(rates)])
        row[1 + rates.index(rate_of(cell))] = Entry(
            mean_text(cell), depth_text(cell), cell.chosen.test_acc.mean() == top[rate_of(cell)]
        )
    runs = sorted({len(cell.chosen) for cell in cells} - {0})
    spread = (
        f"Mean ± standard deviation over {' or '.join(map(str, runs))} runs."
        if runs and runs != [1]
        else "One seed."
        if runs
        else ""
    )
    chosen = f" Validation chose: {', '.join(results.over)}." if results.over else ""
    title = f"{results.title}: {panel}" if results.title else panel
    notes = [f"Test accuracy and depth, by share of missing features. {spread}{chosen}", *caveats(results, cells)]
    return Table(title, ["missing", *map(percent, rates)], list(rows.values()), notes)


def caveats(results: Results, cells: list[Cell]) -> Iterator[str]:
    def where(cell: Cell) -> str:
        return f"{label(cell.fixed, results)} at {percent(rate_of(cell))}"

    tuned = [key for key in results.over if key not in ("depth", "scale") and results.frame[key].nunique() > 1]
    for cell in cells:
        if tuned and len(cell.chosen):
            yield f"Chosen for {where(cell)}: " + ", ".join(f"{k}={value_text(cell.chosen[k].iloc[0])}" for k in tuned)
    if gaps := sum(cell.gaps for cell in cells):
        yield f"Partial: {gaps} trials failed or are unfinished. † marks a choice among the rest; '{GAP}', none left."
    for key in ("depth", "scale"):
        if edges := [where(cell) for cell in cells if key in at_top_of_grid(cell)]:
            yield f"Warning: the chosen {key} is at the top of its grid for {', '.join(edges)}. Try larger ones."
    shares: dict[float, float] = {}
    for cell in cells:
        if len(cell.chosen):
            counts = _distances(cell).nodes
            shares.setdefault(rate_of(cell), counts.get(-1, 0) / counts.sum())
    if cut_off := [f"{share:.1%} at {percent(rate)}" for rate, share in sorted(shares.items()) if share]:
        yield f"Test nodes with no path to any features, which no depth helps: {', '.join(cut_off)}."


def _interval(difference: Difference) -> str:
    return "one seed: no claim" if difference.pairs < 2 else f"[{difference.low:+.3f}, {difference.high:+.3f}]"


def paired_table(results: Results, panel: str, cells: list[Cell]) -> Table:
    rows = []
    for cell in cells:
        reference = without_norm(cell, cells)
        if reference and (difference := paired_difference(cell, reference)).pairs:
            verdict = "better" if difference.low > 0 else "worse" if difference.high < 0 else ""
            rows.append(_row(results, cell, f"{difference.mean:+.3f}", _interval(difference), verdict))
    return Table(
        f"Norm against none, paired by seed: {panel}", ["method", "missing", "difference", "95 % interval", ""], rows
    )


def paper_table(results: Results, panel: str, cells: list[Cell]) -> Table:
    rows = []
    for cell in cells:
        if figure := published(cell):
            difference = cell.chosen.test_acc.mean() - figure[0]
            flag = "!" if abs(difference) > cell.chosen.test_acc.std() else ""
            row = _row(
                results,
                cell,
                f"{figure[0]:.3f} ({figure[1]})",
                f"{mean_text(cell)} ({depth_text(cell)})",
                f"{difference:+.3f}",
                flag,
            )
            rows.append(row)
    note = "Paper: Table 1 of Zhao and Akoglu, ICLR 2020. ! marks a difference beyond our spread over several seeds."
    return Table(f"Beside the paper: {panel}", ["method", "missing", "paper", "ours", "difference", ""], rows, [note])


def balanced_table(results: Results, panel: str, cells: list[Cell]) -> Table:
    shown = [score for score in ("test_macro_f1", "test_roc_auc") if score in results.scores]
    rows = [_row(results, cell, *(mean_text(cell, score) for score in shown)) for cell in cells if shown]
    return Table(f"Scores for unbalanced classes: {panel}", ["method", "missing", *shown], rows)


def _distances(cell: Cell) -> pd.DataFrame:
    """Test nodes and correct ones, per run, by distance to features (-1: no path)."""
    counts = pd.DataFrame(chain.from_iterable(cell.chosen.by_distance), columns=["distance", "nodes", "correct"])
    return counts.groupby("distance").sum() / max(len(cell.chosen), 1)


def distance_rows(results: Results) -> pd.DataFrame:
    """by_distance.csv"""
    rows = [
        cell.fixed
        | {"distance": math.inf if distance < 0 else distance, "nodes": one.nodes, "test_acc": one.correct / one.nodes}
        for cell in results.cells
        for distance, one in _distances(cell).iterrows()
    ]
    return pd.DataFrame(rows, columns=[*results.cells[0].fixed, "distance", "nodes", "test_acc"])


def distance_table(results: Results, panel: str, cells: list[Cell]) -> Table:
    rows = []
    for cell in cells:
        counts = _distances(cell)
        hops = counts.index
        parts = {"with features": hops == 0, "without features": hops != 0}
        parts |= {f"– at distance {d}": hops == d for d in range(1, _FAR)}
        parts |= {f"– at distance {_FAR} or more": hops >= _FAR, "– with no path": hops < 0}
        for name, chosen in parts.items():
            if (hops != 0).any() and (nodes := counts.nodes[chosen].sum()):
                rows.append(_row(results, cell, name, f"{nodes:.0f}", f"{counts.correct[chosen].sum() / nodes:.3f}"))
    header = ["method", "missing", "test nodes", "count", "accuracy"]
    note = "Distance is to the nearest node with features. A model shallower than that sees none."
    return Table(
        f"With and without features: {panel}", header, rows, [note], headline=len(cells) == 1 or results.predicts
    )
