"""Writes tables as terminal text, Markdown and LaTeX. Every name is escaped for its markup."""

import re
import textwrap
from collections.abc import Callable, Iterator

from .tables import Entry, Table

WIDTH = 80  # of a terminal
_LEAST_LABEL_WIDTH = 14  # the first column is squeezed no further for the others
_MOST_WORDS_IN_LABEL = 12  # of a LaTeX \label
_MOST_ROOMY_COLUMNS = 6  # a LaTeX table with more is set in smaller type

# An underscore is markup unless it has a letter or digit on both sides.
_MARKDOWN_SPECIAL = re.compile(r"[\\`*\[\]<>|&$~]|(?<![^\W_])_|_(?![^\W_])")
_LATEX_ESCAPES = str.maketrans(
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


def _narrow_rows(table: Table) -> Iterator[list[Entry]]:
    """Yields the rows in less width: the depths get a row beneath their scores, and ±0.012 becomes ±.012."""
    for row in table.rows:
        yield [Entry(re.sub(r"±0(\.\d{3})", r"±\1", entry.text), best=entry.best) for entry in row]
        if any(entry.beside for entry in row):
            yield [Entry("  depth")] + [Entry(entry.beside) for entry in row[1:]]


def _marked_up(entry: Entry, escape: Callable[[str], str], bold: str) -> str:
    """Returns an entry in some markup. `bold` is that markup's format string for bold text."""
    text = escape(entry.text)
    if entry.best:
        text = bold.format(text)
    if entry.beside:
        text += f" ({entry.beside})"
    return text


def terminal(tables: list[Table], lines: list[str]) -> str:
    """Returns the tables and then the lines as plain text, at most `WIDTH` characters wide."""
    blocks = []
    for table in tables:
        block = [textwrap.fill(table.title, WIDTH)]
        block += _terminal_lines(table)
        block += [_wrapped_note(note) for note in table.notes]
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
    body = [[entry.text for entry in row] for row in _narrow_rows(table)]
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
            rows.append([_marked_up(entry, _escape_markdown, bold="**{}**") for entry in row])
        blocks.append(f"### {_escape_markdown(table.title)}")
        blocks.append("\n".join(f"| {' | '.join(row)} |" for row in rows))
        blocks += [_escape_markdown(note) for note in table.notes]
    return "\n\n".join(blocks) + "\n"


def _markdown_line(line: str) -> str:
    if line.startswith(" "):
        return f"- {_escape_markdown(line[2:])}"
    if line.startswith("Warning"):  # without an empty line, it would run on from the line before it
        return f"\n{_escape_markdown(line)}"
    return _escape_markdown(line)


def _escape_markdown(text: str) -> str:
    return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", text).replace("\n", " ")


def latex(tables: list[Table]) -> str:
    """Returns the tables as LaTeX, with the notes as comments above each."""
    lines = [r"% \input this file, or copy a table. It needs \usepackage{booktabs}.", ""]
    labels: set[str] = set()
    for table in tables:
        words = re.findall(r"[a-z0-9]+", table.title.lower())
        label = "-".join(words[:_MOST_WORDS_IN_LABEL]) or "table"
        if label in labels:
            label += f"-{len(labels) + 1}"
        labels.add(label)
        lines += _latex_lines(table, label)
        lines.append("")
    return "\n".join(lines)


def _latex_lines(table: Table, label: str) -> list[str]:
    def row_line(texts: list[str]) -> str:
        return " & ".join(texts) + r" \\"

    caption = _escape_latex(f"{table.title}. {table.caption}".strip())
    is_wide = len(table.header) > _MOST_ROOMY_COLUMNS
    size = r"\scriptsize\setlength{\tabcolsep}{2pt}" if is_wide else r"\footnotesize"
    alignment = "l" + "r" * (len(table.header) - 1)

    lines = [f"% {_escape_latex(note)}" for note in table.notes]
    lines += [
        r"\begin{table*}[htp]",
        r"\caption{" + caption + "}",
        r"\label{tab:" + label + "}",
        r"\smallskip\centering" + size,
        r"\begin{tabular}{" + alignment + "}",
        r"\toprule",
        row_line([_escape_latex(heading) for heading in table.header]),
        r"\midrule",
    ]
    for row in _narrow_rows(table):
        lines.append(row_line([_marked_up(entry, _escape_latex, bold=r"\textbf{{{}}}") for entry in row]))
    lines += [r"\bottomrule", r"\end{tabular}", r"\end{table*}"]
    return lines


def _escape_latex(text: str) -> str:
    return text.translate(_LATEX_ESCAPES)
