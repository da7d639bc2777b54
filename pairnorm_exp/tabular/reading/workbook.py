"""Reads a sheet of an .xlsx workbook into a table."""

import warnings
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from ...data.limits import check_table_size
from ...errors import DataError
from ...wording import short_list
from .advice import as_override
from .frames import typed_column
from .header import HEADER_SEARCH_LINES, TableStart, WantedNames, find_start, table_below
from .table import Table, TableKind, canonical_name

Sheet = Any  # a read-only worksheet of openpyxl
StoredRow = list[Any]  # text, numbers and dates, with None for an empty cell

_FORMULA_TAG = b"</f>"
_MERGED_CELL_TAG = b"<mergeCell "


def read_workbook(
    path: Path, kind: TableKind, sheet_name: str | None, wanted: WantedNames, header: bool | None
) -> Table:
    """Returns the table in the sheet that fits. Cells are read as they are stored, whatever format shows them."""
    import openpyxl  # importing it takes a third of a second

    with _explaining_damage(path):
        tags = _check_size_and_find_tags(path)
        with (
            warnings.catch_warnings(action="ignore"),  # of styles and the like, which are not read
            closing(openpyxl.load_workbook(path, read_only=True, data_only=True, keep_links=False)) as book,
        ):
            starts = _find_starts(path, sheets=book.worksheets, wanted=wanted, header=header)
            sheet = _choose_sheet(path, starts=starts, kind=kind, name=sheet_name, wanted=wanted)
            start = starts[sheet]
            file = f"{path}, sheet {sheet.title!r}"
            other_titles = [other.title for other in book.worksheets if other is not sheet]
            rows = list(islice(_stored_rows(sheet, file), start.lines_above, None))
            if _FORMULA_TAG in tags:
                with closing(openpyxl.load_workbook(path, read_only=True, keep_links=False)) as book_of_formulas:
                    _check_formulas_have_results(
                        results=sheet, formulas=book_of_formulas[sheet.title], lines_above=start.lines_above, file=file
                    )

    notes = []
    if other_titles and not sheet_name:
        notes.append(f"The {kind} are read from {file}, and not from {short_list(other_titles)}.")
    if _MERGED_CELL_TAG in tags:
        notes.append(f"{path} has merged cells. Of each, only the first holds a value.")
    return replace(_as_table(rows, start, file), notes=notes)


@contextmanager
def _explaining_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (DataError, OSError):
        raise
    except Exception as error:  # openpyxl passes on whatever a damaged part causes
        cause = str(error.__cause__ or error).partition("\n")[0]
        raise DataError(
            f"{path} is no readable workbook ({cause}). Save it again as .xlsx, with no password."
        ) from error


def _check_size_and_find_tags(path: Path) -> set[bytes]:
    """Refuses a workbook that unpacks to too much, and returns which of the two tags any of its sheets has."""
    tags: set[bytes] = set()
    with zipfile.ZipFile(path) as archive:
        unpacked_bytes = sum(member.file_size for member in archive.infolist())  # none yields more than it declares
        check_table_size(str(path), cells=0, characters=unpacked_bytes)
        for name in archive.namelist():
            if "worksheets/" in name:
                xml = archive.read(name)
                tags.update(tag for tag in (_FORMULA_TAG, _MERGED_CELL_TAG) if tag in xml)
    return tags


def _find_starts(path: Path, sheets: list[Sheet], wanted: WantedNames, header: bool | None) -> dict[Sheet, TableStart]:
    """Returns where the table starts in each sheet that has any cells."""
    starts = {}
    for sheet in sheets:
        first_rows = []
        for row in islice(_stored_rows(sheet, str(path)), HEADER_SEARCH_LINES):
            first_rows.append(["" if cell is None else str(cell) for cell in row])
        if any(any(row) for row in first_rows):
            starts[sheet] = find_start({None: first_rows}, wanted, header)
    if not starts:
        raise DataError(f"{path} is empty. It needs a header row with {' and '.join(wanted.needed)}.")
    return starts


def _choose_sheet(
    path: Path, starts: Mapping[Sheet, TableStart], kind: TableKind, name: str | None, wanted: WantedNames
) -> Sheet:
    """Returns the sheet of that name.

    Without a name, it returns the only sheet that has the wanted columns, or else the only one that is called "nodes"
    or "edges", or else the only one that has any cells.
    """
    sheets = list(starts)
    with_columns = [sheet for sheet, start in starts.items() if start.has_header and wanted.all_needed_in(start.names)]
    with_name = [sheet for sheet in sheets if canonical_name(sheet.title) == canonical_name(name or kind)]
    shortlists = [with_name] if name else [with_columns, with_name, sheets]
    for shortlist in shortlists:
        if len(shortlist) == 1:
            return shortlist[0]

    problem = f"no sheet {name!r} with cells" if name else f"several sheets that may hold the {kind}"
    likeliest = with_columns[0] if with_columns else _guess_sheet_by_id_column(starts, kind)
    raise DataError(
        f"{path} has {problem}; it has {short_list([sheet.title for sheet in sheets])}. "
        f"Name one, as in {as_override(f'{kind}_sheet', likeliest.title)}."
    )


def _guess_sheet_by_id_column(starts: Mapping[Sheet, TableStart], kind: TableKind) -> Sheet:
    """Returns the first sheet with a column "id" for nodes, and the first without for edges; or else the first."""
    for sheet, start in starts.items():
        likely_kind = "nodes" if WantedNames(["id"]).all_needed_in(start.names) else "edges"
        if likely_kind == kind:
            return sheet
    return next(iter(starts))


def _check_formulas_have_results(results: Sheet, formulas: Sheet, lines_above: int, file: str) -> None:
    """Refuses a formula without a stored result. A script writes such, and they would pass for empty cells."""
    formulas.reset_dimensions()
    first_row = lines_above + 1
    for result_row, formula_row in zip(results.iter_rows(first_row), formulas.iter_rows(first_row), strict=True):
        for result, cell in zip(result_row, formula_row, strict=True):
            is_formula = cell.data_type == "f"
            lacks_result = result.value is None and result.data_type == "n"  # the result "" has another type
            if is_formula and lacks_result:
                raise DataError(
                    f"{file}, cell {cell.coordinate}: the formula has no stored result. "
                    "Open the workbook in a spreadsheet program, and save it."
                )


def _stored_rows(sheet: Sheet, file: str) -> Iterator[StoredRow]:
    """Yields a sheet's rows, without the empty cells at their ends.

    It checks the size as it goes, because a few bytes can put a cell far out, or repeat a long text.
    """
    sheet.reset_dimensions()  # some programs write them wrongly
    width = 0
    characters = 0
    for number, cells in enumerate(sheet.iter_rows(values_only=True), start=1):
        row = list(cells)
        while row and row[-1] is None:
            row.pop()
        width = max(width, len(row))
        characters += sum(len(cell) for cell in row if isinstance(cell, str))
        cell_count = number * width if row else number
        check_table_size(file, cell_count, characters)
        yield row


def _as_table(rows: list[StoredRow], start: TableStart, file: str) -> Table:
    row_numbers = np.arange(len(rows)) + start.lines_above + 1
    longest_row = max((len(row) for row in rows), default=0)
    columns = []
    for position in range(max(len(start.names), longest_row)):
        cells = [row[position] if position < len(row) else None for row in rows]
        columns.append(typed_column(name="", cells=cells, file=file, rows=row_numbers))
    return table_below(start, file, columns)
