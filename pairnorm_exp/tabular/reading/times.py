"""Reads the column of `dataset.time_column`, which holds dates or plain numbers."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ...errors import DataError
from .advice import as_override
from .dates import read_dates, read_declared_dates
from .layout import Feature
from .numbers import NumericCells
from .options import Options
from .table import Column, canonical_name
from .time_zones import SECONDS_PER_DAY

KINDS_OF_TIME = {True: "dates", False: "plain numbers"}  # by `Feature.date`
_OVERLAP = 0.1  # the share of the labelled rows, and of the others, that may lie on the wrong side
_HINT = "Give every row a time, or leave dataset.time_column out."


def read_times(column: Column, options: Options, trained: Feature | None = None) -> tuple[np.ndarray, Feature]:
    """Returns each row's time as float64, in days if they are dates, and a record of how the column was written.

    Args:
        trained: That record for a trained model's own table.
    """
    cells = NumericCells.of(column, options.missing_values)
    column.refuse(~cells.present, f"the time is missing. {_HINT}")
    times, feature = read_time_cells(cells, options, trained or Feature(column.name))
    column.refuse(~np.isfinite(times), f"{{}} is no time. {_HINT}")
    if trained is not None and trained.date != feature.date:
        raise DataError(
            f"{column.place} has {KINDS_OF_TIME[feature.date]}, and the model's had {KINDS_OF_TIME[trained.date]}. "
            "Convert it."
        )
    return times, feature


def is_no_later_than(rows: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Says for every row whether it is no later than the last of the rows with these numbers."""
    return times <= times[rows].max()


def read_time_cells(cells: NumericCells, options: Options, trained: Feature) -> tuple[np.ndarray, Feature]:
    """Returns the time of each cell that holds a value, and how they were written. `trained` settles any doubt."""
    column = cells.column
    if column.is_list:
        column.refuse(column.filled, "{} is a list, and no time. Give a date or a number.")
    as_text = replace(column, values=column.written)  # a file may store 20240531 as a number
    is_among_dates = canonical_name(options.time_column or "") in map(canonical_name, options.dates)
    has_format = options.date_format is not None and (is_among_dates or not options.dates)
    if has_format:
        days = read_declared_dates(as_text, options)
        if days is not None:
            return days, Feature(column.name, date=True)
    elif cells.mostly_numbers:
        column.refuse(~cells.valid, "{} is not a number like the other times. Correct it.")
        decimal_mark = cells.find_decimal_mark(options.decimal, marks={}, trained=trained.decimal)
        return cells.numbers(decimal_mark, cells.find_unit()), Feature(column.name, decimal=decimal_mark)

    no_date = "{} is not a time that can be read. Correct it, or give the column's form in dataset.date_format."
    days, day_first = read_dates(as_text, options, trained_day_first=trained.day_first, no_date=no_date)
    return days, Feature(column.name, date=True, day_first=day_first)


def time_text(time: float, is_date: bool) -> str:
    """Returns a time as it is shown to the user. A date is in days, and has a clock unless that shows midnight."""
    if not is_date:
        return np.format_float_positional(time, trim="-")
    moment = np.datetime64(round(time * SECONDS_PER_DAY), "s")
    return str(moment).replace("T", " ").removesuffix(" 00:00:00")


def advice_on_time_column(dates: Mapping[str, np.ndarray], is_labelled: np.ndarray) -> list[str]:
    """Suggests `dataset.time_column` for a column of dates, by its name, that puts the unlabelled rows last."""
    for name, days in dates.items():
        labelled, unlabelled = (own[~np.isnan(own)] for own in (days[is_labelled], days[~is_labelled]))
        if not len(labelled) or not len(unlabelled):
            continue
        is_after_most = np.quantile(unlabelled, _OVERLAP) >= np.quantile(labelled, 1 - _OVERLAP)
        if is_after_most and np.median(unlabelled) > np.median(labelled):
            return [
                f"By {name!r}, the unlabelled rows come after the labelled ones. To learn from the past and be scored "
                f"on later rows, set {as_override('time_column', name)}."
            ]
    return []
