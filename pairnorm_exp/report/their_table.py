"""Reads a CSV file of someone else's scores."""

import csv
import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from ..errors import ConfigError
from ..plan.metrics import Metric
from ..study.select.columns import COLUMN_OF

_SEPARATORS = ",;\t|"
_MOST_BYTES = 2**21
_STD = "test_std"


class TheirScore(NamedTuple):
    """Holds one score of their table."""

    line: int
    keys: dict[str, str]  # the row's other cells that are not empty, by their column's name
    metric: Metric
    score: float
    std: float  # NaN if they give none


def read_scores(path: Path, metrics: Mapping[str, Metric]) -> list[TheirScore]:
    """Returns a figure for each score in the file. Scores and missing rates in percent become fractions."""
    by_column = {f"test_{name}": metric for name, metric in metrics.items()}
    rows = _rows_by_line(path, list(by_column))
    _rates_to_fractions(rows, path)
    figures = []
    for column, metric in by_column.items():
        # A text without a digit, such as a dash or OOM, stands where they have no score.
        texts = {line: row[column] for line, row in rows.items() if re.search(r"\d", row.get(column, ""))}
        scores = {line: text.partition("±")[0] for line, text in texts.items()}
        unit = _unit_of(scores, column, path) if metric.sign > 0 and metric.built_in else 1
        for line, text in texts.items():
            row = rows[line]
            std = text.partition("±")[2] or row.get(_STD, "")
            figure = TheirScore(
                line=line,
                keys={name: value for name, value in row.items() if not name.startswith("test_")},
                metric=metric,
                score=_number(scores[line], line, path) / unit,
                std=_number(std, line, path) / unit if re.search(r"\d", std) else math.nan,
            )
            figures.append(figure)
    if not figures:
        raise ConfigError(f"report.against: {path} has no score below its header. Fill in its test scores.")
    return sorted(figures, key=lambda figure: figure.line)


def _rows_by_line(path: Path, score_columns: list[str]) -> dict[int, dict[str, str]]:
    """Returns the rows below the header, which is the first line that names a score."""
    if not path.is_file():
        raise ConfigError(f"report.against: {path} is no file. Give a CSV file with keys and test scores.")
    if path.stat().st_size > _MOST_BYTES:
        raise ConfigError(f"report.against: {path} is larger than 2 MiB. Give a table with a row for each cell.")
    try:
        lines = path.read_text("utf-8-sig").splitlines(keepends=True)
    except OSError as error:
        raise ConfigError(f"report.against: cannot read {path} ({error.strerror}). Check its permissions.") from error
    except UnicodeDecodeError as error:
        raise ConfigError(f"report.against: {path} is no text in UTF-8. Save it as CSV UTF-8.") from error

    for number, line in enumerate(lines, 1):
        separator = max(_SEPARATORS, key=line.count)
        header = [_column_name(text) for text in line.split(separator)]
        if not set(header).isdisjoint(score_columns):
            return _rows_below(header, lines[number:], separator, number, path)
    raise ConfigError(f"report.against: {path} has no column of scores. Name it one of: {', '.join(score_columns)}.")


def _rows_below(
    header: list[str], lines: list[str], separator: str, above: int, path: Path
) -> dict[int, dict[str, str]]:
    named = list(filter(None, header))
    if len(set(named)) < len(named):
        raise ConfigError(f"report.against: {path} has two columns of one name, in line {above}. Delete one.")
    rows = {}
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        for texts in reader:
            line = above + reader.line_num
            if any(text.strip() for text in texts[len(header) :]):
                raise ConfigError(f"report.against: {path} has more cells in line {line} than columns. Correct it.")
            cells = zip(header, map(str.strip, texts), strict=False)
            rows[line] = {name: text for name, text in cells if name and text}
    except csv.Error as error:
        raise ConfigError(f"report.against: {path} is no CSV file ({error}). Save it as one.") from error
    return rows


def _column_name(text: str) -> str:
    name = re.sub(r"[\s-]+", "_", re.sub(r'["%()]', "", text).strip().casefold())
    return COLUMN_OF.get(name, name)


def _rates_to_fractions(rows: dict[int, dict[str, str]], path: Path) -> None:
    rates = {line: row["missing_rate"] for line, row in rows.items() if re.search(r"\d", row.get("missing_rate", ""))}
    numbers = {line: _number(text, line, path) for line, text in rates.items()}
    is_in_percent = any("%" in text for text in rates.values()) or any(number > 1 for number in numbers.values())
    for line, number in numbers.items():
        rows[line]["missing_rate"] = f"{number / 100 if is_in_percent else number:.12g}"


def _unit_of(scores: dict[int, str], column: str, path: Path) -> int:
    """Returns 100 if the scores are in percent, and 1 if they are fractions."""
    numbers = {line: _number(text, line, path) for line, text in scores.items()}
    in_percent = [line for line, text in scores.items() if "%" in text or numbers[line] > 1]
    fractions = [line for line, number in numbers.items() if 0 < number <= 1 and line not in in_percent]
    if in_percent and fractions:
        raise ConfigError(
            f"report.against: in {path}, {column} is in percent in line {in_percent[0]}, and looks like a fraction in "
            f"line {fractions[0]}. Write all in one way, or put % after each."
        )
    return 100 if in_percent else 1


def _number(text: str, line: int, path: Path) -> float:
    try:
        return float(text.replace("%", "").replace(",", ".").replace("−", "-"))
    except ValueError:
        raise ConfigError(f"report.against: {path} has '{text}' in line {line}, which is no number.") from None
