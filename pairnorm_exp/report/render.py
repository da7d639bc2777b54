"""Writes tables as terminal text and as Markdown, in which every name is escaped."""

import re
import textwrap
from collections.abc import Iterator

from .tables import Entry, Table, narrow_rows

WIDTH = 80  # of a terminal
_LEAST_LABEL_WIDTH = 14  # the first column is squeezed no further for the others

# An underscore is markup unless it has a letter or digit on both sides.
_MARKDOWN_SPECIAL = re.compile(r"[\\`*\[\]<>|&$~]|(?<![^\W_])_|_(?![^\W_])")


def terminal(tables: list[Table], lines: list[str]) -> str:
    """Returns the tables and then the lines as plain text, at most `WIDTH` characters wide. No note is repeated."""
    blocks = []
    said: set[str] = set()
    for table in tables:
        block = [textwrap.fill(table.title, WIDTH)]
        block += _terminal_lines(table)
        block += [_wrapped_note(note) for note in table.notes if note not in said]
        said.update(table.notes)
        blocks.append("\n".join(block))
    if lines:
        blocks.append("\n".join(textwrap.fill(line, WIDTH, subsequent_indent="    ") for line in lines))
    return "\n\n".join(blocks)


def _wrapped_note(note: str) -> str:
    """Wraps a note, but never between a number and its percent sign."""
    glue = "\0"
    return textwrap.fill(note.replace(" %", f"{glue}%"), WIDTH).replace(glue, " ")


def _terminal_lines(table: Table) -> Iterator[str]:
    """Yields a table's lines. Columns that do not fit continue below, and a long label gets a line of its own."""
    body = [[entry.text for entry in row] for wide in table.rows for row in narrow_rows(wide)]
    longest_label, *text_widths = (max(map(len, column)) for column in zip(table.header, *body, strict=True))
    fits_with_wide_gaps = longest_label + sum(width + 2 for width in text_widths) <= WIDTH
    gap = 2 if fits_with_wide_gaps else 1
    widths = {column: width + gap for column, width in enumerate(text_widths, start=1)}
    label_width = min(longest_label, max(_LEAST_LABEL_WIDTH, WIDTH - sum(widths.values())))

    def lines_of(texts: list[str], columns: list[int]) -> Iterator[str]:
        label = texts[0]
        if len(label) > label_width:
            yield textwrap.fill(label, WIDTH)
            label = ""
        values = "".join(texts[column].rjust(widths[column]) for column in columns)
        yield (label.ljust(label_width) + values).rstrip()

    for columns in _column_blocks(widths, room=WIDTH - label_width):
        yield from lines_of(table.header, columns)
        yield "-" * (label_width + sum(widths[column] for column in columns))
        for texts in body:
            yield from lines_of(texts, columns)


def _column_blocks(widths: dict[int, int], room: int) -> list[list[int]]:
    """Splits the columns into runs that each fit the room. A column that is too wide gets a run of its own."""
    blocks: list[list[int]] = [[]]
    used = 0
    for column, width in widths.items():
        if blocks[-1] and used + width > room:
            blocks.append([])
            used = 0
        blocks[-1].append(column)
        used += width
    return blocks


def markdown(tables: list[Table], lines: list[str]) -> str:
    """Returns the lines and then the tables as Markdown. An indented line becomes an item of a list."""
    blocks = []
    if lines:
        blocks.append("\n".join(_markdown_line(line) for line in lines).lstrip())
    for table in tables:
        header = [_escape_markdown(heading) for heading in table.header]
        alignment = [":--"] + ["--:"] * (len(header) - 1)
        rows = [header, alignment]
        for row in table.rows:
            rows.append([_markdown_entry(entry) for entry in row])
        blocks.append(f"### {_escape_markdown(table.title)}")
        blocks.append("\n".join(f"| {' | '.join(row)} |" for row in rows))
        blocks += [_escape_markdown(note) for note in table.bold_notes + table.notes]
    return "\n\n".join(blocks) + "\n"


def _markdown_entry(entry: Entry) -> str:
    text = _escape_markdown(entry.text)
    if entry.best:
        text = f"**{text}**"
    return f"{text} ({entry.beside})" if entry.beside else text


def _markdown_line(line: str) -> str:
    if line.startswith(" "):
        return f"- {_escape_markdown(line[2:])}"
    return f"\n{_escape_markdown(line)}"  # without an empty line, it would run on from the line before it


def _escape_markdown(text: str) -> str:
    return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", text).replace("\n", " ")
