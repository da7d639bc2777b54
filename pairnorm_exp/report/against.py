"""Sets our cells beside someone else's figures, and says where they differ by more than chance explains."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from ..errors import ConfigError
from ..study.select.cells import REPEATS, Cell
from ..study.select.results import Results
from ..wording import loosely, nearest_keys
from .display_names import BUILT_IN_NAMES
from .naming import method_name, panels, score_text, unit
from .tables import Entry, Table, depth_text, mean_text, method_header, method_row
from .their_table import TheirScore, read_scores

_STANDARD_ERRORS = 1.96
_MOST_LINES_IN_A_NOTE = 8
_MEANING_OF_CHANCE = "Chance is how large a difference the runs' spread and the number of test nodes explain."


class Match(NamedTuple):
    """Holds one of our cells with one of their figures."""

    cell: Cell
    figure: TheirScore
    test_nodes: int

    @property
    def scores(self) -> pd.Series:
        return self.cell.chosen[f"test_{self.figure.metric.name}"]

    @property
    def difference(self) -> float:
        return self.scores.mean() - self.figure.score

    @property
    def tolerance(self) -> float:
        return tolerance(self.scores, self.figure, self.test_nodes)

    @property
    def agrees(self) -> bool:
        return bool(abs(self.difference) <= self.tolerance)


def tolerance(scores: pd.Series, figure: TheirScore, test_nodes: int) -> float:
    """Returns how far the mean of our runs may be from their figure by chance, in 95 % of the cases.

    Their figure counts as a single run, with their spread or else with ours.
    """
    our_variance = scores.var() if len(scores) > 1 else 0.0
    their_variance = our_variance if math.isnan(figure.std) else figure.std**2
    score = (scores.mean() + figure.score) / 2
    is_share = figure.metric.sign > 0 and 0 <= score <= 1
    variance_of_a_node = score * (1 - score) if is_share else score**2
    variance = our_variance / len(scores) + their_variance + variance_of_a_node / max(test_nodes, 1)
    return _STANDARD_ERRORS * math.sqrt(variance)


@dataclass(frozen=True)
class Comparison:
    """Our cells beside the figures of one source."""

    name: str  # for a title
    source: str  # for a caption
    matches: list[Match]
    unmatched: list[TheirScore] = field(default_factory=list)
    unknown_columns: list[str] = field(default_factory=list)

    def tables(self, results: Results) -> Iterator[Table]:
        """Yields a table for each panel that has any figure, and then one of the figures that match no cell."""
        for panel, cells in panels(results).items():
            matches = [match for match in self.matches if match.cell in cells]
            if matches:
                notes = [self.source, f"{_MEANING_OF_CHANCE} ! marks a larger one."]
                if any(len(match.scores) == 1 and not match.agrees for match in matches):
                    notes.append("A single run has no spread, so add seeds before you trust a mark.")
                yield Table(
                    title=f"Beside {self.name}{unit(results)}: {panel}",
                    header=method_header(["theirs", "ours", "difference", "chance", ""]),
                    rows=[_row(match, results) for match in matches],
                    notes=notes,
                    caption=" ".join(notes),
                    key_columns=2,
                )
        if self.unmatched:
            rows = [[Entry(_keys_text(figure)), Entry(f"{figure.line}")] for figure in self.unmatched]
            yield Table(f"Rows of {self.name} that match no cell", ["row", "line"], rows, headline=False)

    def lines(self) -> Iterator[str]:
        """Yields what could not be compared."""
        if self.unknown_columns:
            columns = ", ".join(self.unknown_columns)
            yield f"These columns of {self.name} are none of our keys, and are not read: {columns}."
        if self.unmatched:
            some = "These" if self.matches else "Warning: all the"
            yield f"{some} rows of {self.name} match no finished cell:"
            for figure in self.unmatched[:_MOST_LINES_IN_A_NOTE]:
                yield f"  line {figure.line}: {_keys_text(figure)}"
            if len(self.unmatched) > _MOST_LINES_IN_A_NOTE:
                yield f"  and {len(self.unmatched) - _MOST_LINES_IN_A_NOTE} more, which table.md lists"


def compare_with_file(results: Results, path: Path) -> Comparison:
    """Matches each row of the file with the cells that have its keys. What our validation chose is no key."""
    figures = read_scores(path, results.metrics)
    columns = list(dict.fromkeys(column for figure in figures for column in figure.keys))
    known = [column for column in columns if column in results.known_keys and column not in REPEATS]
    if not known:
        raise ConfigError(f"report.against: {path} has none of our keys. Give it a column such as dataset or model.")
    unknown = [column for column in columns if column not in known]
    _check_rows_stay_apart(figures, known, path, results)
    figures = [_with_keys(figure, known) for figure in figures]
    matches = matches_of(figures, results.cells, results, free=results.over)
    matched_lines = {match.figure.line for match in matches}
    unmatched = {figure.line: figure for figure in figures if figure.line not in matched_lines}
    return Comparison(path.name, f"Theirs are from {path.name}.", matches, list(unmatched.values()), unknown)


def _check_rows_stay_apart(figures: Sequence[TheirScore], known: list[str], path: Path, results: Results) -> None:
    """Refuses rows that differ only in a column that is none of our keys, since both would match the same cell."""
    first_by_keys: dict[str, TheirScore] = {}
    for figure in figures:
        first = first_by_keys.setdefault(repr([_with_keys(figure, known).keys, figure.metric.name]), figure)
        differing = [name for name in first.keys | figure.keys if first.keys.get(name) != figure.keys.get(name)]
        if differing:
            column = differing[0]
            nearest = nearest_keys(column, results.known_keys)
            raise ConfigError(
                f"report.against: in {path}, only the column {column} tells line {figure.line} from line {first.line}, "
                f"and it is none of our keys. Rename it{f' to {nearest[0]}' if nearest else ''}, or delete one row."
            )


def _with_keys(figure: TheirScore, keys: Collection[str]) -> TheirScore:
    return figure._replace(keys={key: text for key, text in figure.keys.items() if key in keys})


def matches_of(
    figures: Sequence[TheirScore], cells: Sequence[Cell], results: Results, free: Collection[str]
) -> list[Match]:
    """Returns each finished cell with each figure that has its settings, but for the `free` ones."""
    wanted = [{key: loosely(text) for key, text in figure.keys.items() if key not in free} for figure in figures]
    keys = {key for their_keys in wanted for key in their_keys}
    matches = []
    for cell in cells:
        if not cell.choices:
            continue
        settings = cell_settings(cell, results)
        spellings = {key: _spellings(settings.get(key)) for key in keys}
        for figure, their_keys in zip(figures, wanted, strict=True):
            match = Match(cell, figure, results.chosen_job(cell).data.test)
            if all(text in spellings[key] for key, text in their_keys.items()) and match.scores.notna().any():
                matches.append(match)
    return matches


def cell_settings(cell: Cell, results: Results) -> dict[str, Any]:
    """Returns all the settings of a cell's most frequent choice."""
    own = cell.usual_choice[results.settings].to_dict()
    return results.chosen_job(cell).settings | own | {"method": method_name(own, results)}


def _spellings(value: Any) -> set[str]:
    """Returns the ways to write a setting: as it is typed, and as a paper shows it."""
    text = str(value) if isinstance(value, list) else value
    return {loosely(text), loosely(BUILT_IN_NAMES.get(text, text))}


def _keys_text(figure: TheirScore) -> str:
    return " ".join(f"{key}={text}" for key, text in figure.keys.items())


def _row(match: Match, results: Results) -> list[Entry]:
    cell, figure, _ = match
    theirs = score_text(figure.score, results, figure.metric)
    ours = mean_text(cell, results, f"test_{figure.metric.name}")
    if "depth" in results.over and "depth" in figure.keys:
        theirs += f" ({figure.keys['depth'].removesuffix('.0')})"
        ours += f" ({depth_text(cell)})"
    if figure.metric != cell.headline:
        theirs = f"{figure.metric.title} {theirs}"
    difference = score_text(match.difference, results, figure.metric, sign="+")
    chance = score_text(match.tolerance, results, figure.metric)
    return method_row(results, cell, [theirs, ours, difference, chance, "" if match.agrees else "!"])


def against_rows(comparisons: Sequence[Comparison], results: Results) -> pd.DataFrame:
    """Returns the rows of against.csv."""
    columns = [*results.settings, "their_depth", "metric", "ours", "theirs", "difference", "tolerance", "agrees"]
    rows = []
    for match in (match for comparison in comparisons for match in comparison.matches):
        cell, figure, _ = match
        row = [*cell.usual_choice[results.settings], figure.keys.get("depth"), figure.metric.name]
        rows.append([*row, match.scores.mean(), figure.score, match.difference, match.tolerance, match.agrees])
    return pd.DataFrame(rows, columns=columns)
