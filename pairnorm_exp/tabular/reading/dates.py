"""Reads text as dates, which become days since 1970."""

import re
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from ...errors import DataError
from .options import Options
from .stored_types import in_stored_type, is_moment_type, is_period_type
from .table import Column, matches, text_array
from .time_zones import SECONDS_PER_DAY, in_universal_time, refuse_letters_without_zone, without_letters

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
# These are stricter than pandas, to which 1.2.10, 3-4-3 and May are dates.
_DATE_SHAPES = (
    r"[12]\d{3}[-/.]\d\d?[-/.]\d\d?",  # 2024-05-31
    r"\d\d?[-/.]\d\d?[-/.][12]\d{3}",  # 31.05.2024
    r"[12]\d{3}年\d\d?月\d\d?日",
    rf"[a-z]{{3}} {_MONTH} +\d\d? \d\d:\d\d:\d\d (?:[+-]\d{{4}} |[a-z]{{2,5}} )?\d{{4}}",  # Fri May 31 14:00:00 2024
    r"\d\d?/\d\d?/\d\d|[0-3]\d\.[01]\d\.\d\d",  # 5/31/24 and 31.05.24
    # These are 31-May-24 and May 31, 2024, each perhaps after a weekday.
    rf"(?:[a-z]+,? )?(?:\d\d?[- /]{_MONTH},?[- /]\d\d(?:\d\d)?|{_MONTH} \d\d?,? \d{{4}})",
)
_OPTIONAL_TIME = r"(?:(?:t|,? )\d\d?:\d\d.*)?"
_DATE = rf"(?i)(?:{'|'.join(_DATE_SHAPES)}){_OPTIONAL_TIME}"
# This matches 2024-05, May 2024 and 05/2024.
_WHOLE_MONTH = rf"(?i)(?:19|20)\d\d-(?:0[1-9]|1[0-2])|(?:{_MONTH}[- ]|0[1-9]/|1[0-2]/)(?:19|20)\d\d"
UNCLEAR_DATE = rf"(?i){_MONTH}[-/ ]\d\d?|\d\d?[-/ ]{_MONTH}"  # in Jan-24, is 24 the day or the year?

_ISO_8601 = r"\d{4}-\d\d(-\d\d)?([T ][\d:.]+ ?(Z|[+-][\d:]+)?)?"
_TWO_DIGIT_YEAR = re.compile(r"^(\d\d?[-/. ]\w+[-/. ])(\d\d)\b")
_DATE_AND_TIME = re.compile(
    r"(?P<date>.*?)(?P<gap>T|,? )\d\d?:\d\d(?P<seconds>:\d\d)?(?P<fraction>\.\d+)?"
    r"(?P<am_pm> ?[AaPp][Mm])?(?P<offset> ?Z| ?[+-][\d:]+)?(?P<zone_name> UTC| GMT)?"
)
_RESPELLINGS_FOR_PANDAS = {
    r"\[.*": "",  # Neo4j adds [Europe/Berlin]
    r"(?i)\bsept\b": "Sep",
    r"年(\d+)月(\d+)日": r"/\1/\2",
    r"^[A-Za-z]{3} ([A-Za-z]+) +(\d+) (\d\d:.*) (\d{4})$": r"\2 \1 \4 \3",  # as date(1) and Twitter write them
}

_MOST_FORMATS = 6  # one column may have several, as when a time at midnight is left off
_FIRST_DAY_OF_2045 = 27394  # from then on, a year of two digits may as well be in the last century


def are_dates(column: Column) -> bool:
    """Says whether at least half of the cells are dates, or all are months or periods.

    Months have to be all, because 2010-11 beside 2019-20 is a season.
    """
    if is_period_type(column.stored_type):
        return True
    date_count = matches(column.cells, _DATE).sum()
    if 2 * date_count >= len(column.rows):
        return True
    return bool(matches(column.cells, _WHOLE_MONTH).all())


def read_dates(
    column: Column, options: Options, trained_day_first: bool | None, no_date: str
) -> tuple[np.ndarray, bool | None]:
    """Returns each cell's days since 1970, and whether the day stands before the month, or None if that is all one.

    01/02/2024 can be read in two ways. The user decides, or else the other cells, or else the model's own table.

    Args:
        column: The cells that hold a value.
        options: The user's options, which may give the order and the time zone.
        trained_day_first: The order that a model's own table had.
        no_date: The refusal of a cell that is no date, as `Column.refuse` takes it.
    """
    column = _with_periods_as_dates(column)
    column.refuse(~matches(column.cells, f"{_DATE}|{_WHOLE_MONTH}"), no_date)
    if not options.time_zone:
        refuse_letters_without_zone(column)
    words, word_of_row = column.distinct
    texts = without_letters(pd.Series(words, dtype=object)).replace(_RESPELLINGS_FOR_PANDAS, regex=True)

    orders = [True, False] if options.day_first is None else [options.day_first]
    days_by_order = {order: _days_since_1970(texts, day_first=order)[word_of_row] for order in orders}
    failures = {order: np.isnan(days_by_order[order]).sum() for order in orders}
    best_orders = [order for order in orders if failures[order] == min(failures.values())]
    days = days_by_order[best_orders[0]]
    column.refuse(np.isnan(days), no_date)

    day_first: bool | None
    if len(best_orders) == 1:
        day_first = best_orders[0]
    elif trained_day_first is not None and (days_by_order[True] != days_by_order[False]).any():
        day_first = trained_day_first
        days = days_by_order[trained_day_first]
    else:
        column.refuse(
            days_by_order[True] != days_by_order[False],
            "{} may have the day or the month first. Set dataset.day_first=true or dataset.day_first=false.",
        )
        day_first = None

    word_has_short_year = np.array([bool(_TWO_DIGIT_YEAR.match(word)) for word in words], bool)
    column.refuse(
        word_has_short_year[word_of_row] & (days >= _FIRST_DAY_OF_2045),
        "{} may be of two centuries. Write years with four digits.",
    )
    if options.time_zone:
        days = in_universal_time(column, days, options.time_zone)
    return days, day_first


def read_declared_dates(column: Column, options: Options) -> np.ndarray | None:
    """Returns the days since 1970 of a column in dataset.dates, or None if its dates are in a form for `read_dates`.

    There is one format for all such columns. One that it does not fit at all may yet be in a usual form.
    """
    if is_moment_type(column.stored_type) or not len(column.rows):
        return None
    date_format = options.date_format
    if date_format is None:
        if not are_dates(column):
            column.refuse(
                ~matches(column.cells, _DATE),
                "{} is in no usual form of a date. Give its form, as in dataset.date_format=%d%b%Y for 31may2024.",
            )
        return None

    words, word_of_row = column.distinct
    texts = pd.Series(words, dtype=object)
    if options.time_zone:  # pandas knows hardly any letters
        texts = without_letters(texts, stand_in=" UTC" if "%Z" in date_format else "")
    try:
        days = _days_in_format(texts, date_format)[word_of_row]
        full_length = len(pd.Timestamp("2024-12-31").strftime(date_format))
    except (ValueError, re.error) as error:
        raise DataError(
            f"dataset.date_format={date_format} is no format ({error}). Use the codes of strftime, such as %d%b%Y."
        ) from error
    # Digits alone must have their leading zeros, because 1122024 may be 1 December or 11 February.
    is_cut_short = matches(column.cells, r"\d+") & ~matches(column.cells, rf"\d{{{full_length}}}")
    is_unfit = np.isnan(days) | is_cut_short
    if is_unfit.all() and are_dates(column):
        return None
    if not options.time_zone:
        refuse_letters_without_zone(column.where(is_unfit))
    column.refuse(
        is_unfit,
        f"{{}} does not fit dataset.date_format={date_format}. Correct the format, which has codes such as %Y-%m-%d, "
        "or correct the cell, or add it to dataset.missing_values.",
    )
    if options.time_zone and "%z" not in date_format:
        return in_universal_time(column, days, options.time_zone)
    return days


def _with_periods_as_dates(column: Column) -> Column:
    """Returns a column of periods with the moment at which each starts, and any other column as it is."""
    if not is_period_type(column.stored_type):
        return column
    words, word_of_row = column.distinct
    periods = in_stored_type(words, column.stored_type)
    if periods is None:
        return column
    return replace(column, values=text_array(periods.dt.start_time.astype(str)).take(word_of_row))


def _days_in_format(texts: pd.Series, date_format: str) -> np.ndarray:
    """Returns each text's days since 1970, or NaN if it does not fit the format."""
    moments = pd.to_datetime(texts, format=date_format, utc=True, errors="coerce")
    seconds = moments.dt.tz_localize(None).to_numpy("datetime64[s]").view(np.int64)
    return np.where(moments.isna(), np.nan, seconds / SECONDS_PER_DAY)


def _days_since_1970(texts: pd.Series, day_first: bool) -> np.ndarray:
    """Returns each text's days, or NaN. The first text that is still unread gives the next format to try on all."""
    days = np.full(len(texts), np.nan)
    gave_its_format = np.zeros(len(texts), bool)
    for _ in range(_MOST_FORMATS):
        unread = np.flatnonzero(np.isnan(days) & ~gave_its_format)
        if not len(unread):
            break
        gave_its_format[unread[0]] = True
        date_format = _guess_format(texts[unread[0]], day_first)
        if date_format:
            days[unread] = _days_in_format(texts[unread], date_format)
    return days


def _guess_format(text: str, day_first: bool) -> str | None:
    """Returns the format with which pandas reads the text in that order, or None if there is none."""
    if re.fullmatch(_ISO_8601, text):
        return "ISO8601"
    named_month = re.fullmatch(r"([A-Za-z]+)([- ])\d{4}", text)
    if named_month:
        month, gap = named_month.groups()
        month_format = "%b" if len(month) == len("Jan") else "%B"
        return f"{month_format}{gap}%Y"
    if re.fullmatch(r"\d\d/\d{4}", text):
        return "%m/%Y"

    # pandas guesses no format for a text with 6:00 PM, so it is shown only the date.
    with_time = _DATE_AND_TIME.fullmatch(text)
    if with_time is None:
        return _guess_date_format(text, day_first)
    date_format = _guess_date_format(with_time["date"], day_first)
    if date_format is None:
        return None
    return date_format + _time_format(with_time.groupdict(""))


def _guess_date_format(date: str, day_first: bool) -> str | None:
    if re.match(r"\d{4}", date):
        day_first = False  # after the year comes the month
    elif re.match(r"\d+\.", date):
        day_first = True  # before a point stands the day

    with_full_year = _TWO_DIGIT_YEAR.sub(r"\g<1>20\2", date)
    with warnings.catch_warnings(action="ignore"):  # that the other order would do, which is tried anyway
        date_format = guess_datetime_format(with_full_year, dayfirst=day_first)
    if date_format is None:
        return None
    if "%m" in date_format:
        guessed_day_first = date_format.find("%d") < date_format.find("%m")
        if guessed_day_first != day_first:
            return None
    if with_full_year != date:
        return date_format.replace("%Y", "%y")
    return date_format


def _time_format(parts: dict[str, str]) -> str:
    """Returns the format of a time, given the groups of `_DATE_AND_TIME` with "" for those that it lacks."""
    time_format = parts["gap"]
    time_format += "%I:%M" if parts["am_pm"] else "%H:%M"
    if parts["seconds"]:
        time_format += ":%S"
    if parts["fraction"]:
        time_format += ".%f"
    # These two keep the space before them, if they have one.
    time_format += re.sub(r"\S+", "%p", parts["am_pm"])
    time_format += re.sub(r"\S+", "%z", parts["offset"])
    return time_format + parts["zone_name"]
