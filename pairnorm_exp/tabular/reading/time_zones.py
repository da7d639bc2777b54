"""Reads the times of a clock in `dataset.time_zone`, which may end in the letters of an abbreviation such as CEST."""

import re
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from ...errors import DataError
from .table import Column, matches

SECONDS_PER_DAY = 86400

_CLOCK = r"\d:\d\d(?::\d\d)?(?:[.,]\d+)?(?: ?[AaPp][Mm])?"
_OFFSET = r" ?[+-]\d\d(?::?\d\d)?"
_LETTERS = re.compile(rf"(?P<clock>{_CLOCK}(?:{_OFFSET})?) (?!UTC|GMT|[AP]M\b)(?P<letters>[A-Z]{{2,5}})\b")
_WITH_OFFSET = rf"(?s).*{_CLOCK}(?: ?Z\b|{_OFFSET}| UTC| GMT).*"


def zone_named(name: str) -> ZoneInfo:
    """Returns the time zone of that name, or refuses the name."""
    try:
        return ZoneInfo(name)
    except (LookupError, ValueError, OSError) as error:
        raise DataError(
            f"dataset.time_zone={name} is no time zone. Name a region and a city, such as Europe/Berlin or "
            "America/New_York."
        ) from error


def without_letters(texts: pd.Series, stand_in: str = "") -> pd.Series:
    """Returns the texts without the letters that name a time zone, or with a stand-in for them."""
    return texts.str.replace(_LETTERS, rf"\g<clock>{stand_in}", regex=True)


def refuse_letters_without_zone(column: Column) -> None:
    """Refuses a time that has nothing but letters to say its zone. They are not enough: CST stands for three zones."""
    words, word_of_row = column.distinct
    has_letters = np.array([bool(_letters_of(word)) for word in words], bool)[word_of_row]
    if has_letters.any():
        column.refuse(
            has_letters & ~matches(column.cells, _WITH_OFFSET),
            "{} names its time zone by letters, which may stand for several. "
            "Name the zone, as in dataset.time_zone=Europe/Berlin.",
        )


def in_universal_time(column: Column, days: np.ndarray, time_zone: str) -> np.ndarray:
    """Returns each cell's days since 1970 in UTC. A cell without an offset of its own shows the clock in that zone.

    Args:
        days: The same, as they are if that clock is taken for UTC.
    """
    zone = zone_named(time_zone)
    is_local = ~matches(column.cells, _WITH_OFFSET)
    column = column.where(is_local)
    words, word_of_row = column.distinct
    letters = np.array([_letters_of(word) for word in words], str)[word_of_row]

    clock = pd.DatetimeIndex((days[is_local] * SECONDS_PER_DAY).round().astype("datetime64[s]"))
    summer, winter = (_seconds_of(clock, zone, is_summer) for is_summer in (True, False))
    summer_name, winter_name = (_names_at(seconds, clock, zone) for seconds in (summer, winter))
    has_clock = matches(column.cells, rf"(?s).*{_CLOCK}.*")
    column.refuse(
        has_clock & (summer != winter) & ((letters == "") | ~np.char.isalpha(summer_name)),
        f"{{}} came twice in {time_zone}, when the clocks went back. Write its offset after it, as in +02:00.",
    )
    # Many zones have no letters of their own in the database, so any letters will do there.
    can_be_checked = (letters != "") & np.char.isalpha(summer_name)
    has_wrong_letters = can_be_checked & (letters != summer_name) & (letters != winter_name)
    column.refuse(
        has_wrong_letters,
        f"{{}} does not have the letters that {time_zone} had then. Write the English ones, such as CEST, or an "
        "offset such as +02:00, or correct dataset.time_zone.",
    )
    universal = days.copy()
    universal[is_local] = np.where(letters == winter_name, winter, summer) / SECONDS_PER_DAY
    return universal


def _letters_of(text: str) -> str:
    found = _LETTERS.search(text)
    return found["letters"] if found else ""


def _seconds_of(clock: pd.DatetimeIndex, zone: ZoneInfo, is_summer: bool) -> np.ndarray:
    """Returns the seconds since 1970. `is_summer` decides only in the hour that comes twice."""
    moments = clock.tz_localize(zone, ambiguous=np.full(len(clock), is_summer), nonexistent="shift_forward")
    return moments.tz_convert(None).to_numpy("datetime64[s]").view(np.int64)


def _names_at(seconds: np.ndarray, clock: pd.DatetimeIndex, zone: ZoneInfo) -> np.ndarray:
    """Returns the zone's letters at each moment. They are looked up once for each day and offset."""
    offsets = clock.to_numpy("datetime64[s]").view(np.int64) - seconds
    # An offset is within a day of 0, so with four days between them, two days' keys cannot meet.
    day_and_offset = seconds // SECONDS_PER_DAY * 4 * SECONDS_PER_DAY + offsets
    _, firsts, places = np.unique(day_and_offset, return_index=True, return_inverse=True)
    return np.array([datetime.fromtimestamp(second, zone).tzname() for second in seconds[firsts].tolist()], str)[places]
