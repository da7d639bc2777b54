"""Turns cells into tables of text, in no particular markup."""

import re
from dataclasses import dataclass, field

from ..plan.trial import ENSEMBLE
from ..study.select.cells import Cell, best_by_test, picks
from ..study.select.distances import NO_PATH, by_distance, counts_differ_between_runs
from ..study.select.results import Results
from .naming import common_metric, label, missing_text, score_text, unit
from .notes import DIFFERING, GAP

_FAR = 6  # distances from here on share a row
_MEANINGS_OF_BOLD = {
    "test": "Bold marks the best mean test score.",
    "validation": "Bold marks validation's pick, which need not have the best test score.",
}


@dataclass(frozen=True)
class Entry:
    """Holds what one place of a table shows."""

    text: str
    beside: str = ""  # the chosen depth
    best: bool = False  # it is set in bold


@dataclass
class Table:
    """Holds a table's text. A last column without a heading is for marks, and is dropped if it has none."""

    title: str
    header: list[str]
    rows: list[list[Entry]]
    notes: list[str] = field(default_factory=list)
    headline: bool = True  # shown in the terminal too
    caption: str = ""  # what a paper's reader needs of the notes
    key_columns: int = 1  # the first so many columns say which row it is, and each part of a split table repeats them
    bold: str = "test"  # the value of `report.bold` by which entries are the best
    group_starts: set[int] = field(default_factory=set)  # the rows above which LaTeX draws a line

    def __post_init__(self) -> None:
        if not self.header[-1] and not any(row[-1].text for row in self.rows):
            self.header = self.header[:-1]
            self.rows = [row[:-1] for row in self.rows]

    @property
    def bold_notes(self) -> list[str]:
        """The meaning of bold, if the table has any. It is for the formats that can show bold."""
        if any(entry.best for row in self.rows for entry in row):
            return [_MEANINGS_OF_BOLD[self.bold]]
        return []


def narrow_rows(row: list[Entry]) -> list[list[Entry]]:
    """Returns a row in less width: the depths get a row beneath their scores, and ±0.012 becomes ±.012."""
    rows = [[Entry(re.sub(r"±0(\.\d{3})", r"±\1", entry.text), best=entry.best) for entry in row]]
    if any(entry.beside for entry in row):
        rows.append([Entry("  depth")] + [Entry(entry.beside) for entry in row[1:]])
    return rows


def mean_text(cell: Cell, results: Results, score: str = "test_acc") -> str:
    """Returns the chosen trials' mean score with its standard deviation, or nothing if the score is undefined."""
    if cell.chosen.empty:
        return GAP
    values = cell.chosen[score].dropna()
    if values.empty:
        return ""
    _, _, metric_name = score.partition("_")
    metric = results.metrics[metric_name]
    text = score_text(values.mean(), results, metric)
    if len(values) > 1:
        text += f"±{score_text(values.std(), results, metric)}"
    if cell.gaps:
        text += "†"
    return text


def depth_text(cell: Cell) -> str:
    """Returns the most frequent choice's depth, or nothing for an ensemble or a cell without a choice."""
    if cell.chosen.empty or cell.usual_choice.model == ENSEMBLE:
        return ""
    return f"{cell.usual_choice.depth}{differing_mark(cell)}"


def differing_mark(cell: Cell) -> str:
    """Returns the mark of a cell whose splits chose differently, and otherwise nothing."""
    return DIFFERING if cell.choices_differ else ""


def method_header(headings: list[str], with_rate: bool = True) -> list[str]:
    """Returns the header above rows that `method_row` made."""
    start = ["method", "missing"] if with_rate else ["method"]
    return start + headings


def method_row(results: Results, cell: Cell, texts: list[str], with_rate: bool = True) -> list[Entry]:
    """Returns a row of the cell's label, its missing rate if that is wanted, and the texts."""
    start = [label(cell.fixed, results)]
    if with_rate:
        start.append(missing_text(cell))
    return [Entry(text) for text in start + texts]


def in_bold(cells: list[Cell], results: Results) -> list[Cell]:
    """Returns those of a column's cells that `report.bold` marks. Only the cells of one task are rivals."""
    if results.report.bold == "none":
        return []
    return best_by_test(cells) if results.report.bold == "test" else picks(cells)


def other_scores_table(results: Results, panel: str, cells: list[Cell]) -> Table:
    """Returns the table of the scores that were asked for, and that the main table lacks."""
    main_metric = common_metric(cells)
    scores = []
    for metric in results.metrics.values():
        score = f"test_{metric.name}"
        is_wanted = metric.name in results.main_metrics or (metric.name != "loss" and score in results.scores)
        if is_wanted and metric != main_metric:
            scores.append(score)
    with_rate = results.report.columns in (None, "missing_rate") or any(cell.rate for cell in cells)
    rows = []
    if scores:
        for cell in cells:
            texts = [mean_text(cell, results, score) for score in scores]
            rows.append(method_row(results, cell, texts, with_rate=with_rate))
    return Table(
        title=f"Other scores{unit(results)}: {panel}",
        header=method_header(scores, with_rate=with_rate),
        rows=rows,
        headline=not results.has_ensembles,
        key_columns=2 if with_rate else 1,
    )


def distance_table(results: Results, panel: str, cells: list[Cell]) -> Table:
    """Returns the table of test accuracy by the distance to the nearest node with features."""
    rows = []
    notes = ["Distance is to the nearest node with features. A model shallower than that sees none."]
    if any(counts_differ_between_runs(cell) for cell in cells):
        notes.append("A count is the mean over that row's runs.")
    for cell in cells:
        counts = by_distance(cell)
        have_all_features = all(distance == 0 for distance in counts)
        if have_all_features or not cell.has_accuracy:
            continue
        for name, distances in _distance_groups(list(counts)).items():
            group = [counts[distance] for distance in distances if distance in counts]
            if group:
                nodes = sum(count.nodes for count in group)
                correct = sum(count.correct for count in group)
                count_text = f"{nodes:.0f}" if nodes >= 1 else f"{nodes:.1g}"  # a mean over runs may be below 1
                rows.append(method_row(results, cell, [name, count_text, score_text(correct / nodes, results)]))
    return Table(
        title=f"With and without features: {panel}",
        header=method_header(["test nodes", "count", f"accuracy{unit(results)}"]),
        rows=rows,
        notes=notes,
        headline=(len(cells) == 1 or results.predicts) and not results.has_ensembles,
    )


def _distance_groups(distances: list[int]) -> dict[str, list[int]]:
    """Returns the distances that each row of the table sums over, by the row's name."""
    groups = {"with features": [0], "without features": [distance for distance in distances if distance != 0]}
    for distance in range(1, _FAR):
        groups[f"– at distance {distance}"] = [distance]
    groups[f"– at distance {_FAR} or more"] = [distance for distance in distances if distance >= _FAR]
    groups["– with no path"] = [NO_PATH]
    return groups
