"""The look that all figures share: the width of a journal's column, or of its page where there are panels."""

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

COLUMN, PAGE = 3.4, 7.0  # inches
# Okabe and Ito's colours, safe for colour-blind readers; markers and dashes repeat the distinction.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_MARKERS, _DASHES = "osv^DPX<>", ("-", "--", "-.", ":")
_STYLE: Any = {
    "font.size": 8,
    "axes.titlesize": 8,
    "legend.fontsize": 7,
    "legend.frameon": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "lines.linewidth": 1.2,
    "lines.markersize": 3,
    "pdf.fonttype": 42,
    "text.parse_math": False,  # names may hold a $
}
_WIDE_RANGE = 100  # the ratio of the largest value to the smallest from which an axis is logarithmic


class _Shown(Figure):
    """A notebook shows it without pyplot."""

    def _repr_png_(self) -> bytes:
        return saved(self, "png", 130)


@contextmanager
def styled() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings(action="ignore"):  # glyphs that the font lacks
        yield


def line_styles(names: Iterable[str]) -> dict[str, dict[str, Any]]:
    return {
        name: {"color": colour, "marker": marker, "linestyle": dash}
        for name, colour, marker, dash in zip(dict.fromkeys(names), cycle(_COLOURS), cycle(_MARKERS), cycle(_DASHES))
    }


def blank(width: float, height: float) -> Figure:
    return _Shown((width, height), layout="constrained")


def canvas(title: str, count: int, columns: int = 3, height: float = 2.1) -> tuple[Figure, list[Axes]]:
    columns = min(count, columns)
    rows = -(-count // columns)
    figure = blank(COLUMN if columns == 1 else PAGE, 0.3 + height * rows)
    figure.suptitle(title, fontsize=8)
    return figure, [figure.add_subplot(rows, columns, i + 1) for i in range(count)]


def with_legend(figure: Figure) -> Figure:
    """Of the lines whose gid is `named`."""
    entries = {line.get_label(): line for axes in figure.axes for line in axes.lines if line.get_gid() == "named"}
    width, height = figure.get_size_inches()
    longest = max((len(str(name)) for name in entries), default=0)
    columns = max(1, min(len(entries), int(width / (0.55 + 0.055 * longest))))
    figure.set_size_inches(width, height + 0.16 * -(-len(entries) // columns))
    figure.legend(entries.values(), [f" {name}" for name in entries], loc="outside lower center", ncols=columns)
    return figure


def depth_axis(axes: Axes) -> None:
    """A tick at each depth, labelled where there is room; logarithmic if that spreads them more evenly."""
    depths = np.unique(np.concatenate([np.asarray(line.get_xdata(), float) for line in axes.lines] or [np.empty(0)]))
    if len(depths) < 2:
        axes.set_xticks(depths)
        return
    linear, logarithmic = ((v - v[0]) / (v[-1] - v[0]) for v in (depths, np.log(depths.clip(min=0.5))))
    places = min(linear, logarithmic, key=lambda one: round(float(np.diff(one).std()), 9))
    if places is logarithmic:
        around_zero: Any = {} if depths[0] else {"linthresh": 1, "linscale": 0.3}
        axes.set_xscale("log" if depths[0] else "symlog", **around_zero)
    labelled = [len(depths) - 1]
    for i in reversed(range(len(depths) - 1)):
        labelled += [i] * bool(places[labelled[-1]] - places[i] > 0.13 and (places[i] > 0.13 or not i))
    axes.set_xticks(depths, [f"{depth:g}" * (i in labelled) for i, depth in enumerate(depths)])
    axes.xaxis.set_minor_locator(NullLocator())


def value_axis(axes: Axes) -> None:
    values = np.concatenate([np.asarray(line.get_ydata(), float) for line in axes.lines] or [np.empty(0)])
    positive = values[values > 0]
    if len(positive) and positive.max() > _WIDE_RANGE * positive.min() and not (values < 0).any():
        axes.set_yscale("log", nonpositive="clip")  # a zero leaves the figure at the bottom
        margin = (positive.max() / positive.min()) ** 0.05
        axes.set_ylim(positive.min() / margin, positive.max() * margin)
        axes.yaxis.set_major_locator(LogLocator(numticks=5))
        axes.yaxis.set_minor_locator(NullLocator())
        axes.yaxis.set_major_formatter(lambda value, _: _power(value))


def _power(value: float) -> str:
    exponent = round(math.log10(value))
    return f"{value:g}" if abs(exponent) < 3 else f"1e{exponent}"


def saved(figure: Figure, suffix: str, dpi: int = 300) -> bytes:
    buffer = io.BytesIO()
    with styled():
        figure.savefig(buffer, format=suffix, dpi=dpi)
    return buffer.getvalue()
