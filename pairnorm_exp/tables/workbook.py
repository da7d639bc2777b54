"""A sheet of an .xlsx workbook → a table."""

import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import DataError
from .advice import as_override, short_list
from .frames import typed_column
from .header import HEADER_SEARCH_LINES, TableStart, WantedNames, find_start, table_below
from .limits import check_table_size
from .table import Table, canonical_name


def read_workbook(path: Path, part: str, sheet_name: str | None, wanted: WantedNames, header: bool | None) -> Table:
    """part: nodes or edges. Cells are read as they are stored, whatever format shows them."""
    import openpyxl  # a third of a second

    try:
        with zipfile.ZipFile(path) as archive:  # no member yields more than it declares
            check_table_size(str(path), 0, sum(member.file_size for member in archive.infolist()))
            parts = map(archive.read, (name for name in archive.namelist() if "worksheets/" in name))
            found = {tag for xml in parts for tag in (b"</f>", b"<mergeCell ") if tag in xml}
        with warnings.catch_warnings(action="ignore"):  # of styles and the like, which are not read
            book = openpyxl.load_workbook(path, read_only=True, data_only=True, keep_links=False)
            with closing(book):
                sheet, start = _choose(path, book.worksheets, part, sheet_name, wanted, header)
                file = f"{path}, sheet {sheet.title!r}"
                others = [one.title for one in book.worksheets if one is not sheet]
                rows = list(islice(_rows(sheet, file), start.lines_above, None))
                if b"</f>" in found:
                    with closing(openpyxl.load_workbook(path, read_only=True, keep_links=False)) as typed:
                        _check_computed(sheet, typed[sheet.title], start.lines_above, file)
    except (DataError, OSError):
        raise
    except Exception as error:  # openpyxl passes on whatever a damaged part causes
        cause = str(error.__cause__ or error).partition("\n")[0]
        raise DataError(
            f"{path} is no readable workbook ({cause}). Save it again as .xlsx, with no password."
        ) from error
    numbers = np.arange(len(rows)) + start.lines_above + 1
    places = range(max([len(start.names), *map(len, rows)]))
    cells = ([row[place] if place < len(row) else None for row in rows] for place in places)
    notes = [f"The {part} are read from {file}, and not from {short_list(others)}."] * (bool(others) and not sheet_name)
    notes += [f"{path} has merged cells. Of each, only the first holds a value."] * (b"<mergeCell " in found)
    return replace(table_below(start, file, [typed_column("", one, file, numbers) for one in cells]), notes=notes)


def _choose(
    path: Path, sheets: list[Any], part: str, name: str | None, wanted: WantedNames, header: bool | None
) -> tuple[Any, TableStart]:
    """The sheet that is named; else the only one with the wanted columns, or with the part's name, or with cells."""
    starts = {}
    for sheet in sheets:
        top = [
            ["" if cell is None else str(cell) for cell in row]
            for row in islice(_rows(sheet, str(path)), HEADER_SEARCH_LINES)
        ]
        if any(map(any, top)):
            starts[sheet] = find_start({None: top}, wanted, header)
    if not starts:
        raise DataError(f"{path} is empty. It needs a header row with {' and '.join(wanted.needed)}.")
    fitting = [sheet for sheet, start in starts.items() if start.has_header and wanted.all_needed_in(start.names)]
    named = [sheet for sheet in starts if canonical_name(sheet.title) == canonical_name(name or part)]
    for choice in [named] if name else [fitting, named, list(starts)]:
        if len(choice) == 1:
            return choice[0], starts[choice[0]]
    problem = f"no sheet {name!r} with cells" if name else f"several sheets that may hold the {part}"
    likely = fitting or sorted(
        starts, key=lambda sheet: WantedNames(["id"]).all_needed_in(starts[sheet].names) != (part == "nodes")
    )
    raise DataError(
        f"{path} has {problem}; it has {short_list([sheet.title for sheet in starts])}. "
        f"Name one, as in {as_override(f'{part}_sheet', likely[0].title)}."
    )


def _check_computed(stored: Any, typed: Any, above: int, file: str) -> None:
    """A script writes formulas without their results, which would pass for empty cells."""
    typed.reset_dimensions()
    for rows in zip(stored.iter_rows(above + 1), typed.iter_rows(above + 1), strict=True):
        for result, cell in zip(*rows, strict=True):
            if cell.data_type == "f" and result.value is None and result.data_type == "n":
                raise DataError(
                    f"{file}, cell {cell.coordinate}: the formula has no stored result. "
                    "Open the workbook in a spreadsheet program, and save it."
                )


def _rows(sheet: Any, file: str) -> Iterator[list[Any]]:
    """Counts as it goes: a few bytes can put a cell far out, or repeat a long text."""
    sheet.reset_dimensions()  # some programs write them wrongly
    width = characters = 0
    for number, cells in enumerate(sheet.iter_rows(values_only=True), 1):
        row = list(cells)
        while row and row[-1] is None:
            row.pop()
        width, characters = max(width, len(row)), characters + sum(len(cell) for cell in row if isinstance(cell, str))
        check_table_size(file, number * (width if row else 1), characters)
        yield row
