"""Cells → tables of text, in no particular markup."""

from dataclasses import dataclass, field

from ..plan.metrics import METRICS, Metric
from ..plan.trial import ENSEMBLE
from ..select.cells import Cell
from ..select.comparisons import Difference, against_no_norm, published
from ..select.distances import NO_PATH, by_distance
from ..select.results import Results
from .naming import common_metric, label, missing_text, score_text, unit
from .notes import GAP, coverage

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
    caption: str = ""  # what a paper's reader needs of the notes

    def __post_init__(self) -> None:
        if not self.header[-1] and not any(row[-1].text for row in self.rows):  # a column for marks, with none
            self.header, self.rows = self.header[:-1], [row[:-1] for row in self.rows]


def mean_text(cell: Cell, results: Results, score: str = "test_acc") -> str:
    values, metric = cell.chosen[score], METRICS[score.partition("_")[2]]
    if values.empty:
        return GAP
    if (values := values.dropna()).empty:
        return ""
    spread = f"±{score_text(values.std(), results, metric)}" if len(values) > 1 else ""
    return f"{score_text(values.mean(), results, metric)}{spread}{'†' if cell.gaps else ''}"


def depth_text(cell: Cell) -> str:
    return "" if cell.chosen.empty or cell.chosen.model.iloc[0] == ENSEMBLE else f"{cell.chosen.depth.iloc[0]}"


def interval_text(one: Difference, results: Results, metric: Metric) -> str:
    ends = (score_text(end, results, metric, "+") for end in (one.low, one.high))
    return "one seed: no claim" if one.pairs < 2 else f"[{', '.join(ends)}]"


def plain_row(results: Results, cell: Cell, with_rate: bool, *texts: str) -> list[Entry]:
    return [Entry(text) for text in (label(cell.fixed, results), *[missing_text(cell)] * with_rate, *texts)]


def paired_table(results: Results, panel: str, cells: list[Cell]) -> Table:
    rows, pairs = [], list(against_no_norm(cells))
    for cell, one in pairs:
        mean, interval = score_text(one.mean, results, cell.metric, "+"), interval_text(one, results, cell.metric)
        rows.append(plain_row(results, cell, True, mean, interval, one.verdict))
    metrics = " or ".join(dict.fromkeys(cell.metric.title + unit(results, cell.metric) for cell, _ in pairs))
    header = ["method", "missing", "difference", "95 % interval", ""]
    notes = list(coverage([one for _, one in pairs]))
    return Table(f"Norm against none, paired, in test {metrics}: {panel}", header, rows, notes)


def paper_table(results: Results, panel: str, cells: list[Cell]) -> Table:
    rows, notes = [], dict[str, None]()
    for cell in cells:
        if figure := published(cell):
            difference = cell.chosen.test_acc.mean() - figure.accuracy
            flag = "!" * bool(abs(difference) > cell.chosen.test_acc.std())
            both = [score_text(figure.accuracy, results), mean_text(cell, results)]
            if "depth" not in cell.fixed:
                both = [f"{both[0]} ({figure.depth})", f"{both[1]} ({depth_text(cell)})"]
            rows.append(plain_row(results, cell, True, *both, score_text(difference, results, sign="+"), flag))
            notes[f"Paper: {figure.source}."] = None
            notes |= {"! marks a difference beyond our spread over seeds.": None} if flag else {}
    header, note = ["method", "missing", "paper", "ours", "difference", ""], " ".join(notes)
    return Table(f"Beside the paper{unit(results)}: {panel}", header, rows, [note], caption=note)


def balanced_table(results: Results, panel: str, cells: list[Cell]) -> Table:
    """The scores that were asked for, and that the main table lacks."""
    wanted = [m for m in METRICS.values() if m.name == "acc" or (m.sign > 0 and f"test_{m.name}" in results.scores)]
    shown = [f"test_{m.name}" for m in wanted if m != common_metric(cells)]
    rates = results.column == "missing_rate" or any(cell.rate for cell in cells)
    rows = [plain_row(results, c, rates, *(mean_text(c, results, score) for score in shown)) for c in cells if shown]
    title = f"Other scores{unit(results)}: {panel}"
    return Table(title, ["method", *["missing"] * rates, *shown], rows, headline=not results.has_ensembles)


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
                rows.append(plain_row(results, cell, True, name, f"{nodes:.0f}", score_text(correct / nodes, results)))
    header = ["method", "missing", "test nodes", "count", f"accuracy{unit(results)}"]
    note = "Distance is to the nearest node with features. A model shallower than that sees none."
    return Table(
        f"With and without features: {panel}",
        header,
        rows,
        [note],
        headline=(len(cells) == 1 or results.predicts) and not results.has_ensembles,
    )
