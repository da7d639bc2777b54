"""Gives all figures one look. Each has the width of a journal's column, or of its page where there are panels."""

import io
import math
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import cycle
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

# Lengths are in inches.
COLUMN_WIDTH = 3.4
PAGE_WIDTH = 7.0
_TITLE_HEIGHT = 0.3
_LEGEND_ROW_HEIGHT = 0.16
_LEGEND_HANDLE_WIDTH = 0.55
_LEGEND_CHARACTER_WIDTH = 0.055

TITLE_SIZE = 8  # points
MOST_LINES = 40  # in one figure. Of more, the best by validation are drawn
BAND_OPACITY = 0.18
IN_LEGEND = "named"  # the `gid` of a line that `with_legend` lists

# Okabe and Ito's colours and then Paul Tol's, which are safe for colour-blind readers. Markers and dashes differ too.
_COLOURS = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"),
    *("#882255", "#999933", "#332288", "#44AA99", "#AA4499", "#888888", "#117733", "#CC6677"),
)
_MARKERS = "osv^DPX<>"
_DASHES = ("-", "--", "-.", ":")
_STYLE: Any = {
    "font.size": 8,
    "axes.titlesize": TITLE_SIZE,
    "legend.fontsize": 7,
    "legend.frameon": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "lines.linewidth": 1.2,
    "lines.markersize": 3,
    "pdf.fonttype": 42,
    "text.parse_math": False,  # names may hold a $
}
_STAR_AREA = 70  # square points
_WIDE_RANGE = 100  # the ratio of the largest value to the smallest from which an axis is logarithmic
_LOG_MARGIN = 0.05  # the share of a logarithmic axis's range that is added at each end
_LABEL_ROOM = 0.13  # the share of a grid axis that one label needs
_NOTEBOOK_DPI = 130


class _NotebookFigure(Figure):
    """Shows itself in a notebook without pyplot."""

    def _repr_png_(self) -> bytes:
        return figure_bytes(self, "png", dpi=_NOTEBOOK_DPI)


@contextmanager
def styled() -> Iterator[None]:
    """Applies the shared style to whatever is drawn or saved meanwhile."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings(action="ignore"):  # glyphs that the font lacks
        yield


def line_styles(names: Iterable[str]) -> dict[str, dict[str, Any]]:
    """Returns a colour, a marker and a dash for each different name, as arguments of `plot`."""
    styles = zip(dict.fromkeys(names), cycle(_COLOURS), cycle(_MARKERS), cycle(_DASHES))
    return {name: {"color": colour, "marker": marker, "linestyle": dash} for name, colour, marker, dash in styles}


def blank_figure(width: float, height: float) -> Figure:
    return _NotebookFigure((width, height), layout="constrained")


def panel_figure(title: str, count: int, columns: int = 3, height: float = 2.1) -> tuple[Figure, list[Axes]]:
    """Returns a titled figure and its `count` panels, in rows of at most `columns` that each have this height."""
    columns = min(count, columns)
    rows = math.ceil(count / columns)
    width = COLUMN_WIDTH if columns == 1 else PAGE_WIDTH
    figure = blank_figure(width, _TITLE_HEIGHT + height * rows)
    figure.suptitle(title, fontsize=TITLE_SIZE)
    return figure, [figure.add_subplot(rows, columns, i + 1) for i in range(count)]


def with_legend(figure: Figure) -> Figure:
    """Adds a legend of the lines whose gid is `IN_LEGEND` below the figure, which grows to hold it. Returns it."""
    lines = [line for axes in figure.axes for line in axes.lines if line.get_gid() == IN_LEGEND]
    entries = {line.get_label(): line for line in lines}
    width, height = figure.get_size_inches()
    longest_name = max((len(str(name)) for name in entries), default=0)
    entry_width = _LEGEND_HANDLE_WIDTH + _LEGEND_CHARACTER_WIDTH * longest_name
    columns = max(1, min(len(entries), int(width / entry_width)))
    rows = math.ceil(len(entries) / columns)
    figure.set_size_inches(width, height + _LEGEND_ROW_HEIGHT * rows)
    labels = [f" {name}" for name in entries]  # matplotlib hides a label that starts with an underscore
    figure.legend(entries.values(), labels, loc="outside lower center", ncols=columns)
    return figure


def draw_star(axes: Axes, x: float, y: float, colour: str) -> None:
    """Marks the point that validation chose."""
    axes.scatter(x, y, s=_STAR_AREA, c=colour, marker="*", edgecolors="white", linewidths=0.4, zorder=3)


def depth_axis(axes: Axes) -> None:
    """Makes the x axis a `grid_axis` of the depths that its lines have."""
    grid_axis(axes, np.unique(_joined([line.get_xdata() for line in axes.lines])))


def grid_axis(axes: Axes, rising: np.ndarray) -> None:
    """Puts a tick at each value, labelled where there is room. The axis is logarithmic if that spaces them evenly."""
    if len(rising) < 2:
        axes.set_xticks(rising)
        return

    places = _from_0_to_1(rising)
    if rising[0] >= 0:
        least_positive = rising[rising > 0][0]
        logarithmic_places = _from_0_to_1(np.log(rising.clip(min=least_positive / 2)))  # 0 is a doubling before that
        if _unevenness(logarithmic_places) < _unevenness(places):
            places = logarithmic_places
            if rising[0] == 0:
                axes.set_xscale("symlog", linthresh=least_positive, linscale=0.3)
            else:
                axes.set_xscale("log")

    labelled = _ticks_with_room(places)
    axes.set_xticks(rising, [f"{value:.5g}" if tick in labelled else "" for tick, value in enumerate(rising)])
    axes.xaxis.set_minor_locator(NullLocator())


def _joined(series: list[Any]) -> np.ndarray:
    if not series:
        return np.empty(0)
    return np.concatenate([np.asarray(values, float) for values in series])


def _from_0_to_1(rising: np.ndarray) -> np.ndarray:
    return (rising - rising[0]) / (rising[-1] - rising[0])


def _unevenness(places: np.ndarray) -> float:
    return round(float(np.diff(places).std()), 9)  # rounded, so that equally even scales tie


def _ticks_with_room(places: np.ndarray) -> list[int]:
    """Returns the ticks to label: the last, and going left each one that leaves room for its neighbours' labels."""
    labelled = [len(places) - 1]
    for tick in reversed(range(len(places) - 1)):
        has_room_on_right = places[labelled[-1]] - places[tick] > _LABEL_ROOM
        leaves_room_for_first = tick == 0 or places[tick] > _LABEL_ROOM
        if has_room_on_right and leaves_room_for_first:
            labelled.append(tick)
    return labelled


def value_axis(axes: Axes) -> None:
    """Makes the y axis logarithmic if its values span a wide range and none is negative."""
    values = _joined([line.get_ydata() for line in axes.lines])
    positive = values[values > 0]
    if not len(positive) or (values < 0).any():
        return
    smallest, largest = positive.min(), positive.max()
    if largest <= _WIDE_RANGE * smallest:
        return
    axes.set_yscale("log", nonpositive="clip")  # a zero leaves the figure at the bottom
    margin = (largest / smallest) ** _LOG_MARGIN
    axes.set_ylim(smallest / margin, largest * margin)
    axes.yaxis.set_major_locator(LogLocator(numticks=5))
    axes.yaxis.set_minor_locator(NullLocator())
    axes.yaxis.set_major_formatter(lambda value, _: _power_of_ten_text(value))


def _power_of_ten_text(value: float) -> str:
    exponent = round(math.log10(value))
    return f"{value:g}" if abs(exponent) < 3 else f"1e{exponent}"


def figure_bytes(figure: Figure, suffix: str, dpi: int = 300) -> bytes:
    """Returns the content of the figure's file in the format that the suffix names, such as "png"."""
    buffer = io.BytesIO()
    with styled():
        figure.savefig(buffer, format=suffix, dpi=dpi)
    return buffer.getvalue()
