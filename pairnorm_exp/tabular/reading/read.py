"""Reads one file of any form, or one DataFrame, into a table."""

import csv
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path

import pandas as pd
import pyarrow

from ...errors import DataError
from .advice import as_override
from .delimited import read_delimited
from .frames import as_pandas, from_frame, read_parquet
from .header import WantedNames
from .options import Options
from .table import Source, Table, TableKind, position_names, without_blanks
from .workbook import read_workbook

GRAPH_FORMS = (".graphml", ".gml", ".gexf")
_PARQUET_FORMS = (".parquet", ".pq")
_WORKBOOK_FORMS = (".xlsx", ".xlsm")
_UNREAD_WORKBOOK_FORMS = (".xls", ".ods")
_OTHER_UNREAD_FORMS = (".zip", ".tar", ".tgz", ".bz2", ".xz", ".json", ".jsonl", ".feather", ".npy", ".pkl", ".pt")


def file_form(path: Path) -> str:
    """Returns the suffix that tells a file's form, in lower case: ".csv" for nodes.CSV.gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_table(source: Source, kind: TableKind, wanted: WantedNames, options: Options) -> Table:
    """Returns the table in a file or a DataFrame.

    The wanted names serve only to find the header. If one is absent, `find_roles` says so, with all else that is wrong.
    """
    source = as_pandas(source)
    if isinstance(source, pd.DataFrame):
        table = from_frame(source, f"the DataFrame of {kind}")
    elif isinstance(source, str | PathLike):
        path = Path(source).expanduser()
        with explaining_read_errors(path, options.encoding):
            table = _read_file(path, kind=kind, wanted=wanted, options=options)
    else:
        raise DataError(
            f"The {kind} were given as {type(source).__name__}. Give a path, or a table of pandas, polars or Arrow."
        )

    names = [column.name for column in table.columns]
    if options.header is False and names == position_names(len(names)):
        table = replace(table, has_header=False)
    return without_blanks(table)


@contextmanager
def explaining_read_errors(path: Path, encoding: str) -> Iterator[None]:
    """Turns the libraries' errors in reading a file into a `DataError` that says what to do."""
    try:
        yield
    except (OSError, EOFError, zlib.error, pyarrow.ArrowException) as error:
        cause = getattr(error, "strerror", None) or error
        raise DataError(f"{path} cannot be read: {cause}. Check the path and the file.") from error
    except (UnicodeError, LookupError) as error:
        raise DataError(
            f"{path} is not {encoding.removesuffix('-sig')} text. Save it as CSV UTF-8, or set dataset.encoding "
            "(Excel on Windows writes cp1252 or utf-16)."
        ) from error
    except (pd.errors.ParserError, csv.Error) as error:
        cause = str(error).rpartition("error: ")[2].strip()  # pandas starts with "Error tokenizing data. C error: "
        raise DataError(
            f"{path}: {cause}. Put quotes around cells that hold the separator, and close each quote."
        ) from error


def _read_file(path: Path, kind: TableKind, wanted: WantedNames, options: Options) -> Table:
    form = file_form(path)
    if form in _PARQUET_FORMS or path.is_dir():
        return read_parquet(path)
    if form in _WORKBOOK_FORMS:
        sheet_name = options.nodes_sheet if kind == "nodes" else options.edges_sheet
        return read_workbook(path, kind=kind, sheet_name=sheet_name, wanted=wanted, header=options.header)
    if form == ".npz" or form in GRAPH_FORMS:
        dataset = "npz" if form == ".npz" else "graph"
        raise DataError(f"{path} is not a table. Write dataset={dataset} {as_override('path', str(path))}.")
    if form in _UNREAD_WORKBOOK_FORMS:
        raise DataError(f"{path} is a workbook in a form that is not read. Save it as .xlsx or CSV UTF-8.")
    if form in _OTHER_UNREAD_FORMS:
        raise DataError(f"{path}: {form} files are not read. Give a CSV or TSV (it may be gzipped), Parquet or .xlsx.")
    return read_delimited(path, kind=kind, wanted=wanted, options=options)
