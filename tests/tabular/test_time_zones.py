"""Checks times that end in letters such as CEST, and dataset.time_zone."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from small_tables import node_table, read_tables, read_tomorrow

from pairnorm_exp import PairNormError

BERLIN = {"time_zone": "Europe/Berlin"}


def seconds_of(dataset):
    return (dataset.context.times * 86400).round().tolist()


def read_times(cells, **options):
    return read_tables(node_table(at=cells), time_column="at", **options)


@pytest.mark.parametrize(
    ("cell", "options", "universal"),
    [
        ("Oct 27, 2024 02:30:00 CEST", BERLIN, "2024-10-27 00:30"),
        ("Oct 27, 2024 02:30:00 CET", BERLIN, "2024-10-27 01:30"),
        ("Sun Oct 27 02:30:00 CET 2024", BERLIN, "2024-10-27 01:30"),
        ("27.10.2024 02:30 CET", BERLIN, "2024-10-27 01:30"),
        ("11/3/2024 1:30 AM EDT", {"time_zone": "America/New_York", "day_first": False}, "2024-11-03 05:30"),
        ("2024-10-27 01:30 BST", {"time_zone": "Europe/London"}, "2024-10-27 00:30"),
        ("2024-10-27 01:30 GMT", {"time_zone": "Europe/London"}, "2024-10-27 01:30"),
        ("2024-10-27 01:30 IST", {"time_zone": "Europe/Dublin"}, "2024-10-27 00:30"),
        ("2024-05-31 14:00 SGT", {"time_zone": "Asia/Singapore"}, "2024-05-31 06:00"),
        ("2024-05-31 14:00", BERLIN, "2024-05-31 12:00"),
        ("31-05-2024", BERLIN, "2024-05-30 22:00"),
        ("2024-05-31T14:00:00Z", BERLIN, "2024-05-31 14:00"),
        ("2024-05-31 14:00:00-04:00", BERLIN, "2024-05-31 18:00"),
        ("2024-05-31 14:00:00 +0200 CEST", {}, "2024-05-31 12:00"),
        ("27oct2024 02:30 CET", BERLIN | {"date_format": "%d%b%Y %H:%M %Z"}, "2024-10-27 01:30"),
        ("27oct2024 02:30 CEST", BERLIN | {"date_format": "%d%b%Y %H:%M"}, "2024-10-27 00:30"),
    ],
)
def test_a_time_is_read_as_the_moment_that_it_names(cell, options, universal):
    assert seconds_of(read_times([cell], **options))[0] == pd.Timestamp(universal).timestamp()


@given(
    st.sampled_from(["Europe/Berlin", "America/Los_Angeles", "Australia/Sydney"]),
    st.sampled_from(["2024-03-31", "2024-10-27", "2024-11-03 09:00", "2024-04-06 16:00"]),
    st.lists(st.integers(-7200, 7200), min_size=12, max_size=12),
)
def test_moments_around_a_change_of_the_clocks_come_back_exactly(zone, change, steps):
    seconds = [pd.Timestamp(change).timestamp() + step for step in steps]
    cells = [datetime.fromtimestamp(second, ZoneInfo(zone)).strftime("%b %d, %Y %H:%M:%S %Z") for second in seconds]
    assert seconds_of(read_times(cells, time_zone=zone)) == seconds


def test_a_model_keeps_its_zone_for_its_times_and_its_features():
    nodes = node_table(at=["2024-10-27 02:30 CEST", "2024-10-27 02:30 CET"]).assign(seen=lambda rows: rows["at"])
    dataset = read_tables(nodes, time_column="at", **BERLIN)
    later = read_tomorrow(dataset, nodes)
    assert seconds_of(later) == seconds_of(dataset)
    assert 24 * float(later.x[1, 0] - later.x[0, 0]) == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(
    ("cell", "options", "message"),
    [
        ("Oct 26, 2024 21:10:00 CEST", {}, "row 2, column 'at'.*dataset.time_zone=Europe/Berlin"),
        ("Oct 26, 2024 21:10:00 CEST", {"date_format": "%b %d, %Y %H:%M:%S %Z"}, "dataset.time_zone=Europe/Berlin"),
        ("26oct2024 21:10 CEST", {"date_format": "%d%b%Y %H:%M %Z"}, "dataset.time_zone=Europe/Berlin"),
        ("2024-05-31 14:00 EDT", BERLIN, "does not have the letters that Europe/Berlin had then"),
        ("2024-10-27 02:30", BERLIN, "came twice in Europe/Berlin"),
        ("2024-05-31 14:00 CEST", {"time_zone": "CEST"}, "dataset.time_zone=CEST is no time zone"),
    ],
)
def test_a_time_whose_moment_is_in_doubt_is_refused(cell, options, message):
    with pytest.raises(PairNormError, match=message):
        read_times([cell], **options)
