"""Text → dates, as days since 1970."""

import re
import warnings

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from .table import Column, matches

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
# Stricter than pandas, to which 1.2.10, 3-4-3 and May are dates.
_SHAPES = (
    r"[12]\d{3}[-/.]\d\d?[-/.]\d\d?",
    r"\d\d?[-/.]\d\d?[-/.][12]\d{3}",
    r"[12]\d{3}年\d\d?月\d\d?日",
    rf"[a-z]{{3}} {_MONTH} +\d\d? \d\d:\d\d:\d\d (?:[+-]\d{{4}} |UTC )?\d{{4}}",
    r"\d\d?/\d\d?/\d\d|[0-3]\d\.[01]\d\.\d\d",
    rf"(?:[a-z]+,? )?(?:\d\d?[- /]{_MONTH},?[- /]\d\d(?:\d\d)?|{_MONTH} \d\d?,? \d{{4}})",
)
_DATE = rf"(?i)(?:{'|'.join(_SHAPES)})(?:(?:t|,? )\d\d?:\d\d.*)?"
_WHOLE_MONTH = rf"(?i)(?:19|20)\d\d-(?:0[1-9]|1[0-2])|(?:{_MONTH}[- ]|0[1-9]/|1[0-2]/)(?:19|20)\d\d"
UNCLEAR_DATE = rf"(?i){_MONTH}[-/ ]\d\d?|\d\d?[-/ ]{_MONTH}"  # is 24 the day or the year?
_SHORT_YEAR = re.compile(r"^(\d\d?[-/. ]\w+[-/. ])(\d\d)\b")
_TIME = re.compile(r"(.*?)(T|,? )\d\d?:\d\d(:\d\d)?(\.\d+)?( ?[AaPp][Mm])?( ?Z| ?[+-][\d:]+)?( UTC| GMT)?")
_RESPELLED = {
    r"\[.*": "",  # Neo4j adds [Europe/Berlin]
    r"(?i)\bsept\b": "Sep",
    r"年(\d+)月(\d+)日": r"/\1/\2",
    r"^[A-Za-z]{3} ([A-Za-z]+) +(\d+) (\d\d:.*) (\d{4})$": r"\2 \1 \4 \3",  # as date(1) and Twitter write them
}
_MOST_FORMATS = 6  # in one column, as when a time at midnight is left off
_UNIX_DAYS_OF_2045 = 27394


def are_dates(column: Column) -> bool:
    """Whether at least half of its cells are, or all are months: 2010-11 beside 2019-20 is a season."""
    half = 2 * matches(column.cells, _DATE).sum() >= len(column.rows)
    return bool(half or matches(column.cells, _WHOLE_MONTH).all())


def read_dates(column: Column, given: bool | None, trained: bool | None, hint: str) -> tuple[np.ndarray, bool | None]:
    """The days, and whether the day stands before the month: None if that made no difference.

    01/02/2024 can be read two ways. The user decides, or else the other cells, or else the model's own table.
    """
    problem = "{} is not a date like the others in its column. Correct it or leave it empty" + hint
    column.refuse(~matches(column.cells, f"{_DATE}|{_WHOLE_MONTH}"), problem)
    words, which = column.distinct
    texts = pd.Series(words, dtype=object).replace(_RESPELLED, regex=True)
    days = {first: _days(texts, first)[which] for first in ([True, False] if given is None else [given])}
    fewest = min(np.isnan(one).sum() for one in days.values())
    orders = [first for first in days if np.isnan(days[first]).sum() == fewest]
    column.refuse(np.isnan(days[orders[0]]), problem)
    order: bool | None = orders[0]
    if len(orders) == 2:
        differ = days[True] != days[False]
        column.refuse(
            differ & (trained is None),
            "{} may have the day or the month first. Set dataset.day_first=true or dataset.day_first=false.",
        )
        order = trained if differ.any() else None
    values = days[orders[0] if order is None else order]
    short = np.array([bool(_SHORT_YEAR.match(word)) for word in words], bool)[which]
    column.refuse(short & (values >= _UNIX_DAYS_OF_2045), "{} may be of two centuries. Write years with four digits.")
    return values, order


def _days(texts: pd.Series, day_first: bool) -> np.ndarray:
    days, tried = np.full(len(texts), np.nan), np.zeros(len(texts), bool)
    for _ in range(_MOST_FORMATS):
        if not len(left := np.flatnonzero(np.isnan(days) & ~tried)):
            break
        tried[left[0]] = True
        if form := _format(texts[left[0]], day_first):
            moments = pd.to_datetime(texts[left], format=form, utc=True, errors="coerce")
            days[left] = moments.dt.tz_localize(None).to_numpy("datetime64[s]").view(np.int64) / 86400
            days[left[moments.isna()]] = np.nan
    return days


def _format(text: str, day_first: bool) -> str | None:
    if re.fullmatch(r"\d{4}-\d\d(-\d\d)?([T ][\d:.]+ ?(Z|[+-][\d:]+)?)?", text):
        return "ISO8601"
    if found := re.fullmatch(r"([A-Za-z]+)([- ])\d{4}", text):
        return f"{'%b' if len(found[1]) == 3 else '%B'}{found[2]}%Y"
    if re.fullmatch(r"\d\d/\d{4}", text):
        return "%m/%Y"
    date, clock = text, ""
    if found := _TIME.fullmatch(text):  # pandas guesses no format with 6:00 PM
        date, before, seconds, fraction, half, zone, named = found.groups("")
        clock = f"{before}{'%I' if half else '%H'}:%M{seconds and ':%S'}{fraction and '.%f'}"
        clock += re.sub(r"\S+", "%p", half) + re.sub(r"\S+", "%z", zone) + named
    long = _SHORT_YEAR.sub(r"\g<1>20\2", date)
    # After the year comes the month, and before a point the day.
    first = not re.match(r"\d{4}", date) and (day_first or bool(re.match(r"\d+\.", date)))
    with warnings.catch_warnings(action="ignore"):  # that the other order would do, which is tried anyway
        form = guess_datetime_format(long, dayfirst=first)
    if form is None or ("%m" in form and (form.find("%d") < form.find("%m")) != first):
        return None
    return (form if long == date else form.replace("%Y", "%y")) + clock
