"""Tables as terminal text, Markdown and LaTeX. Every name is escaped for its markup."""

import re
import textwrap
from collections.abc import Callable, Iterator

from .tables import Entry, Table

WIDTH = 80
_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}", "\n": " ", "\r": " "}
    | {"±": r"$\pm$", "†": r"$^\dagger$", "–": "--"}
)


def _narrow(table: Table) -> Iterator[list[Entry]]:
    """The rows with the depths beneath them, for where width is scarce."""
    for row in table.rows:
        yield [Entry(re.sub(r"±0(\.\d{3})", r"±\1", entry.text), best=entry.best) for entry in row]
        if any(entry.beside for entry in row):
            yield [Entry("  depth"), *(Entry(entry.beside) for entry in row[1:])]


def terminal(tables: list[Table], lines: list[str]) -> str:
    blocks = []
    for table in tables:
        notes = [textwrap.fill(note.replace(" %", "\0%"), WIDTH).replace("\0", " ") for note in table.notes]
        blocks.append("\n".join([textwrap.fill(table.title, WIDTH), *_terminal_lines(table), *notes]))
    blocks += ["\n".join(textwrap.fill(line, WIDTH, subsequent_indent="    ") for line in lines)] if lines else []
    return "\n\n".join(blocks)


def _terminal_lines(table: Table) -> Iterator[str]:
    """Columns that do not fit continue in a block below; a long label gets a line of its own."""
    rows = [table.header, *([entry.text for entry in row] for row in _narrow(table))]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    gap = 2 if sum(widths) + 2 * (len(widths) - 1) <= WIDTH else 1
    first = min(widths[0], max(14, WIDTH - sum(widths[1:]) - gap * (len(widths) - 1)))
    blocks: list[list[int]] = [[]]
    for column in range(1, len(widths)):
        if blocks[-1] and first + sum(widths[i] + gap for i in [*blocks[-1], column]) > WIDTH:
            blocks.append([])
        blocks[-1].append(column)
    for block in blocks:
        for texts in rows:
            name = texts[0]
            if len(name) > first:
                yield textwrap.fill(name, WIDTH)
                name = ""
            yield (name.ljust(first) + "".join(texts[i].rjust(widths[i] + gap) for i in block)).rstrip()
            if texts is table.header:
                yield "-" * (first + sum(widths[i] + gap for i in block))


def _marked_up(entry: Entry, escape: Callable[[str], str], bold: str) -> str:
    text = bold.format(escape(entry.text)) if entry.best else escape(entry.text)
    return f"{text} ({entry.beside})" if entry.beside else text


def markdown(tables: list[Table], lines: list[str]) -> str:
    def escape(text: str) -> str:
        return re.sub(r"([\\`*\[\]<>|&$~]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", text).replace("\n", " ")

    blocks = ["\n".join(f"- {escape(line[2:])}" if line[0] == " " else escape(line) for line in lines)] if lines else []
    for table in tables:
        rows = [[*map(escape, table.header)], [":--", *["--:"] * (len(table.header) - 1)]]
        rows += [[_marked_up(entry, escape, "**{}**") for entry in row] for row in table.rows]
        blocks += [
            f"### {escape(table.title)}",
            "\n".join(f"| {' | '.join(row)} |" for row in rows),
            *map(escape, table.notes),
        ]
    return "\n\n".join(blocks) + "\n"


def latex(tables: list[Table]) -> str:
    """The notes are comments above each table."""

    def escape(text: str) -> str:
        return text.translate(_LATEX)

    lines, labels = ["% \\input this file, or copy a table. It needs \\usepackage{booktabs}.", ""], set[str]()
    for table in tables:
        label = "-".join(re.findall(r"[a-z0-9]+", table.title.lower())[:12]) or "table"
        labels.add(label := label + f"-{len(labels) + 1}" * (label in labels))
        size = r"\scriptsize\setlength{\tabcolsep}{2pt}" if len(table.header) > 6 else r"\footnotesize"
        lines += [f"% {escape(note)}" for note in table.notes]
        lines += [r"\begin{table*}[htp]", rf"\caption{{{escape(f'{table.title}. {table.caption}'.strip())}}}"]
        lines += [rf"\label{{tab:{label}}}", rf"\smallskip\centering{size}"]
        lines += [rf"\begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}"]
        lines += [r"\toprule", " & ".join(map(escape, table.header)) + r" \\", r"\midrule"]
        lines += [" & ".join(_marked_up(e, escape, r"\textbf{{{}}}") for e in row) + r" \\" for row in _narrow(table)]
        lines += [r"\bottomrule", r"\end{tabular}", r"\end{table*}", ""]
    return "\n".join(lines)
