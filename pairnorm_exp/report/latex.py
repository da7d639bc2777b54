"""Writes tables as LaTeX that fits a text width of 5.5 inches. Every name is escaped.

No TeX is run. The widths are upper bounds for Computer Modern, which is wider than Times, at the tables' fixed size.
"""

import re
import textwrap
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

from .tables import Entry, Table, narrow_rows

_FIRST_LINE = r"% \input this file, or copy a table. It needs \usepackage{booktabs}."

# Lengths are in points.
_TEXT_WIDTH = 5.5 * 72.27
_FONT_SIZE = 8
_COLUMN_GAP = 7
_INDENT = 8
_MOST_LINES_IN_FLOAT = 50  # of 10 points each, so that a float fits a page together with its caption
_LINES_AROUND_ROWS = 4  # the room that a header and the rules take
# A text that has more characters than these is broken into lines.
_LONGEST_HEADING = 12
_LONGEST_TEXT = 32
_WIDEST_TEXT = 125  # points, so that three columns of plain text fit side by side
_MOST_WORDS_IN_LABEL = 12

# Each character's width as a share of the font size, rounded up.
_EM_WIDTHS = {
    **dict.fromkeys(".,:;'!|[]il", 0.3),
    **dict.fromkeys(" ()-fjrstI", 0.42),
    **dict.fromkeys("0123456789$*/_?acegoz–†‡", 0.54),
    **dict.fromkeys("bdhknpquvxyJS", 0.6),
    **dict.fromkeys("±+=<>&ABCDEFGHKLNOPQRTUVXYZw", 0.84),
}
_EM_WIDTH_OF_OTHERS = 1.1
_BOLD_FACTOR = 1.16

_ESCAPES = str.maketrans(
    {
        **{character: "\\" + character for character in "&%$#_{}"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "|": r"\textbar{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "[": "{[}",
        "]": "{]}",
        "*": "{*}",
        "\n": " ",
        "\r": " ",
        "±": r"$\pm$",
        "†": r"$^\dagger$",
        "‡": r"$^\ddagger$",
        "–": "--",
    }
)


class _Text(NamedTuple):
    """Holds the LaTeX for one place of a table, with its size."""

    code: str
    width: float
    lines: int


class _Row(NamedTuple):
    """Holds one row of a table, and any row of depths beneath it. The two stay on one page."""

    lines: list[list[_Text]]
    starts_group: bool


class _Tabular(NamedTuple):
    """Holds some of a table's columns and rows, which fit on a page."""

    code: list[str]
    lines: int


def latex(tables: list[Table]) -> str:
    """Returns the tables as LaTeX, with the notes as comments above each."""
    lines = [_FIRST_LINE, ""]
    labels: set[str] = set()
    for table in tables:
        words = re.findall(r"[a-z0-9]+", table.title.lower())
        label = "-".join(words[:_MOST_WORDS_IN_LABEL]) or "table"
        if label in labels:
            label += f"-{len(labels) + 1}"
        labels.add(label)
        lines += [f"% {_escape(note)}" for note in table.notes]
        lines += _float_lines(table, label)
    return "\n".join(lines)


def _float_lines(table: Table, label: str) -> Iterator[str]:
    """Yields the table as one float or, if it is too long for a page, as several."""
    floats: list[list[_Tabular]] = [[]]
    for tabular in _tabulars(table):
        if floats[-1] and sum(part.lines for part in floats[-1]) + tabular.lines > _MOST_LINES_IN_FLOAT:
            floats.append([])
        floats[-1].append(tabular)

    for number, parts in enumerate(floats, 1):
        title = table.title if number == 1 else f"{table.title}, continued"
        caption = " ".join([f"{title}.", table.caption, *table.bold_notes]).strip()
        yield r"\begin{table*}[htp]\sloppy"
        yield r"\caption{" + _escape(caption) + "}"
        yield r"\label{tab:" + (label if number == 1 else f"{label}-part-{number}") + "}"
        yield rf"\centering\fontsize{{{_FONT_SIZE}}}{{10}}\selectfont\setlength{{\tabcolsep}}{{{_COLUMN_GAP / 2}pt}}"
        for part in parts:
            yield r"\par\medskip"
            yield from part.code
        yield r"\end{table*}"
        yield ""


def _tabulars(table: Table) -> Iterator[_Tabular]:
    """Yields the table whole if it fits, in its narrow form if that fits, and else in parts of some columns each."""
    header = [_heading(text, is_first=column == 0) for column, text in enumerate(table.header)]
    rows = _rows(table, narrow=False)
    if _total_width(_column_widths(header, rows)) > _TEXT_WIDTH:
        rows = _rows(table, narrow=True)
    for columns in _column_parts(_column_widths(header, rows), table.key_columns):
        yield from _tabulars_of(columns, header, rows)


def _rows(table: Table, narrow: bool) -> list[_Row]:
    rows = []
    for number, entries in enumerate(table.rows):
        lines = narrow_rows(entries) if narrow else [entries]
        texts = [[_entry(entry, is_first=column == 0) for column, entry in enumerate(line)] for line in lines]
        rows.append(_Row(texts, starts_group=number in table.group_starts))
    return rows


def _column_widths(header: list[_Text], rows: list[_Row]) -> list[float]:
    lines = [header, *(line for row in rows for line in row.lines)]
    return [max(text.width for text in column) for column in zip(*lines, strict=True)]


def _total_width(widths: list[float]) -> float:
    return sum(widths) + _COLUMN_GAP * (len(widths) - 1)


def _column_parts(widths: list[float], key_columns: int) -> list[list[int]]:
    """Splits the columns into the fewest parts of about equal size that fit. Each starts with the key columns."""
    keys = list(range(key_columns))
    others = range(key_columns, len(widths))
    for number in count(1):
        parts = [keys + part.tolist() for part in np.array_split(others, number)]
        all_fit = all(_total_width([widths[column] for column in part]) <= _TEXT_WIDTH for part in parts)
        if all_fit or number >= len(others):
            break
    return parts


def _tabulars_of(columns: list[int], header: list[_Text], rows: list[_Row]) -> Iterator[_Tabular]:
    """Yields these columns of all rows, in as many tabulars as their length needs."""

    def code_of(line: list[_Text]) -> str:
        return " & ".join(line[column].code for column in columns) + r" \\"

    def finished(body: list[str], lines: int) -> _Tabular:
        start = [r"\begin{tabular}{@{}l" + "r" * (len(columns) - 1) + "@{}}", r"\toprule", code_of(header), r"\midrule"]
        return _Tabular([*start, *body, r"\bottomrule", r"\end{tabular}"], lines)

    body: list[str] = []
    lines = _LINES_AROUND_ROWS
    for row in rows:
        height = row.starts_group + sum(max(line[column].lines for column in columns) for line in row.lines)
        if body and lines + height > _MOST_LINES_IN_FLOAT:
            yield finished(body, lines)
            body = []
            lines = _LINES_AROUND_ROWS
        if body and row.starts_group:
            body.append(r"\midrule")
        body += [code_of(line) for line in row.lines]
        lines += height
    yield finished(body, lines)


def _heading(text: str, is_first: bool) -> _Text:
    """Returns a heading, broken between words so that it does not widen its column more than it has to."""
    longest_word = max(map(len, text.split()), default=0)
    return _stacked(_broken(text, max(_LONGEST_HEADING, longest_word)), is_first, anchor="b")


def _entry(entry: Entry, is_first: bool) -> _Text:
    code, width, lines = _stacked(_broken(entry.text.strip(), _LONGEST_TEXT), is_first, anchor="t")
    if entry.text.startswith(" "):
        code, width = rf"\hspace{{{_INDENT}pt}}{code}", width + _INDENT
    if entry.best:
        code, width = rf"\textbf{{{code}}}", width * _BOLD_FACTOR
    if entry.beside:
        depth = f" ({entry.beside})"
        code, width = code + depth, width + _width(depth)
    return _Text(code, width, lines)


def _broken(text: str, characters: int) -> list[str]:
    """Returns the text in lines of at most so many characters, or fewer where those would be too wide."""
    lines = textwrap.wrap(text, characters, break_on_hyphens=False) or [""]
    return lines if max(map(_width, lines)) <= _WIDEST_TEXT else _broken(text, min(characters, _LONGEST_TEXT) - 1)


def _stacked(lines: list[str], is_first: bool, anchor: str) -> _Text:
    """Returns the lines one above the other. `anchor` says whether the top or the bottom one is level with its row."""
    code = r"\\".join(_escape(line) for line in lines)
    if len(lines) > 1:
        alignment = "l" if is_first else "r"
        code = rf"\begin{{tabular}}[{anchor}]{{@{{}}{alignment}@{{}}}}{code}\end{{tabular}}"
    return _Text(code, width=max(map(_width, lines)), lines=len(lines))


def _width(text: str) -> float:
    return _FONT_SIZE * sum(_EM_WIDTHS.get(character, _EM_WIDTH_OF_OTHERS) for character in text)


def _escape(text: str) -> str:
    return text.translate(_ESCAPES)
