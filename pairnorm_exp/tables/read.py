"""A file of any form, or a DataFrame → a table."""

import csv
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Literal

import pandas as pd
import pyarrow

from ..errors import DataError
from .advice import as_override
from .delimited import read_delimited
from .frames import from_frame, read_parquet
from .header import WantedNames
from .options import Options
from .table import Source, Table, without_blanks
from .workbook import read_workbook

GRAPH_FORMS = (".graphml", ".gml", ".gexf")
_OTHER_FORMS = (".zip", ".tar", ".tgz", ".bz2", ".xz", ".json", ".jsonl", ".feather", ".npy", ".pkl", ".pt")


def file_form(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_table(source: Source, part: Literal["nodes", "edges"], wanted: WantedNames, options: Options) -> Table:
    """Whether it has the wanted columns is for `roles` to say, with all else that is wrong."""
    if isinstance(source, pd.DataFrame):
        table = from_frame(source, f"the DataFrame of {part}")
    else:
        path = Path(source).expanduser()
        with explaining_read_errors(path, options.encoding):
            table = _read_file(path, part, wanted, options)
    if options.header is False and [column.name for column in table.columns] == [*map(str, range(len(table.columns)))]:
        table = replace(table, has_header=False)
    return without_blanks(table)


def _read_file(path: Path, part: str, wanted: WantedNames, options: Options) -> Table:
    form = file_form(path)
    if form in (".parquet", ".pq") or path.is_dir():
        return read_parquet(path)
    if form in (".xlsx", ".xlsm"):
        return read_workbook(path, part, getattr(options, f"{part}_sheet"), wanted, options.header)
    if form in (".npz", *GRAPH_FORMS):
        option = "npz" if form == ".npz" else "graph"
        raise DataError(f"{path} is not a table. Write dataset={option} {as_override('path', str(path))}.")
    if form in (".xls", ".ods"):
        raise DataError(f"{path} is a workbook in a form that is not read. Save it as .xlsx or CSV UTF-8.")
    if form in _OTHER_FORMS:
        raise DataError(f"{path}: {form} files are not read. Give a CSV or TSV (it may be gzipped), Parquet or .xlsx.")
    return read_delimited(path, part, wanted, options)


@contextmanager
def explaining_read_errors(path: Path, encoding: str) -> Iterator[None]:
    """Words the libraries' errors."""
    try:
        yield
    except (OSError, EOFError, zlib.error, pyarrow.ArrowException) as error:
        raise DataError(
            f"{path} cannot be read: {getattr(error, 'strerror', None) or error}. Check the path and the file."
        ) from error
    except (UnicodeError, LookupError) as error:
        raise DataError(
            f"{path} is not {encoding.removesuffix('-sig')} text. Save it as CSV UTF-8, or set dataset.encoding "
            "(Excel on Windows writes cp1252 or utf-16)."
        ) from error
    except (pd.errors.ParserError, csv.Error) as error:
        raise DataError(
            f"{path}: {str(error).rpartition('error: ')[2].strip()}. "
            "Put quotes around cells that hold the separator, and close each quote."
        ) from error
