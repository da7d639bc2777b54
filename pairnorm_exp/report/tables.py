"""Cells → tables of text, in no particular markup."""

from dataclasses import dataclass, field

import pandas as pd

from ..plan.metrics import METRICS
from ..plan.trial import ENSEMBLE
from ..select.cells import Cell
from ..select.comparisons import against_no_norm, published
from ..select.distances import NO_PATH, by_distance
from ..select.results import Results
from .naming import label, missing_text
from .notes import GAP, caveats, coverage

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
    if (values := values.dropna()).empty:
        return ""
    spread = f"±{values.std():.3f}" if len(values) > 1 else ""
    return f"{values.mean():.3f}{spread}{'†' if cell.gaps else ''}"


def depth_text(cell: Cell) -> str:
    return "" if cell.chosen.empty or cell.chosen.model.iloc[0] == ENSEMBLE else f"{cell.chosen.depth.iloc[0]}"


def _row(results: Results, cell: Cell, *texts: str) -> list[Entry]:
    return [Entry(text) for text in (label(cell.fixed, results), missing_text(cell), *texts)]


def accuracy_table(results: Results, panel: str, cells: list[Cell]) -> Table:
    """Table 1's layout: a row per method, a column per missing rate."""
    columns = list(dict.fromkeys(missing_text(cell) for cell in sorted(cells, key=lambda cell: cell.rate)))
    means = pd.Series([cell.chosen.test_acc.mean() for cell in cells], [repr(cell.task) for cell in cells])
    top = means.groupby(level=0).max()
    rows: dict[str, list[Entry]] = {}
    for cell, (task, mean) in zip(cells, means.items(), strict=True):
        name = label(cell.fixed, results)
        row = rows.setdefault(name, [Entry(name), *[Entry("")] * len(columns)])
        row[1 + columns.index(missing_text(cell))] = Entry(mean_text(cell), depth_text(cell), mean == top[task])
    runs, splits = sorted({len(cell.chosen) for cell in cells} - {0}), max(len(cell.splits) for cell in cells)
    spread = f"Mean ± standard deviation over {' or '.join(map(str, runs))} runs" + f" on {splits} splits" * (
        splits > 1
    )
    how = ["Test accuracy and depth, by share of missing features."]
    how += ["Own: nodes that came without any."] * any("own" in column for column in columns)
    how += ["One seed." if runs == [1] else f"{spread}."] * bool(runs)
    how += [f"Validation chose: {', '.join(results.over)}."] * bool(results.over)
    title = f"{results.title}: {panel}" if results.title else panel
    return Table(title, ["missing", *columns], list(rows.values()), [" ".join(how), *caveats(results, cells)])


def paired_table(results: Results, panel: str, cells: list[Cell]) -> Table:
    rows, pairs = [], list(against_no_norm(cells))
    for cell, one in pairs:
        interval = "one seed: no claim" if one.pairs < 2 else f"[{one.low:+.3f}, {one.high:+.3f}]"
        rows.append(_row(results, cell, f"{one.mean:+.3f}", interval, one.verdict))
    metrics = " or ".join(dict.fromkeys(cell.metric.title for cell, _ in pairs))
    header = ["method", "missing", "difference", "95 % interval", ""]
    notes = list(coverage([one for _, one in pairs]))
    return Table(f"Norm against none, paired, in test {metrics}: {panel}", header, rows, notes)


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
    shown = [f"test_{m.name}" for m in METRICS.values() if m.needs_two_classes and f"test_{m.name}" in results.scores]
    rows = [_row(results, cell, *(mean_text(cell, score) for score in shown)) for cell in cells if shown]
    return Table(
        f"Scores for unbalanced classes: {panel}",
        ["method", "missing", *shown],
        rows,
        headline=not results.has_ensembles,
    )


def distance_table(results: Results, panel: str, cells: list[Cell]) -> Table:
    rows = []
    for cell in cells:
        counts = by_distance(cell)
        parts = {"with features": [0], "without features": [d for d in counts if d]}
        parts |= {f"– at distance {d}": [d] for d in range(1, _FAR)}
        parts |= {f"– at distance {_FAR} or more": [d for d in counts if d >= _FAR], "– with no path": [NO_PATH]}
        for name, distances in parts.items():
            chosen = [counts[d] for d in distances if d in counts]
            if chosen and parts["without features"]:
                nodes, correct = map(sum, zip(*chosen, strict=True))
                rows.append(_row(results, cell, name, f"{nodes:.0f}", f"{correct / nodes:.3f}"))
    header = ["method", "missing", "test nodes", "count", "accuracy"]
    note = "Distance is to the nearest node with features. A model shallower than that sees none."
    return Table(
        f"With and without features: {panel}",
        header,
        rows,
        [note],
        headline=(len(cells) == 1 or results.predicts) and not results.has_ensembles,
    )
