"""Draws the test score against the swept key `report.x`, or as a heat map over that and `report.y`.

Validation does not choose a key that is on an axis. It chooses the other settings for each point by itself.
"""

import re
from collections.abc import Iterator, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from ..study.select.cells import Cell, picks, rank
from ..study.select.columns import KEY_OF, comparable
from ..study.select.results import Results
from .canvas import BAND_OPACITY, IN_LEGEND, MOST_LINES, draw_star, grid_axis, line_styles, panel_figure, with_legend
from .naming import common_metric, is_mixed, label_without, panel_of, panel_title, percent, setting_text, shown

_MOST_METHODS_WITH_MAPS = 12
_MOST_TICKS = 12
_MOST_SCORES_ACROSS = 8  # a heat map with more columns or rows has no room to print its scores
_MOST_UNSLANTED_CHARACTERS = 28  # in all the labels of an x axis together
_COLOURS = "viridis"
_LIGHT_FROM = 0.55  # the share of the colour scale from which it is light enough for black text
_STAR_MEANING = "★ chosen by validation"
_AXIS_TITLES = {
    "norm.scale": "scale of the norm",
    "train.lr": "learning rate",
    "model.hidden": "hidden units",
    "model.heads": "attention heads",
    "impute": "filling",
}


def key_figures(results: Results) -> Iterator[tuple[str, Figure]]:
    """Yields a named figure for each dataset and split. Those that are on an axis share a figure."""
    columns = results.axis_columns
    results = results.without_choosing(columns)
    by_panel: dict[str, list[Cell]] = {}
    for cell in results.cells:
        if len(cell.chosen):
            by_panel.setdefault(_figure_name(cell, columns), []).append(cell)
    keys = " and ".join(KEY_OF.get(column, column) for column in columns)
    for panel, cells in by_panel.items():
        if panel == panel_of(cells[0]):
            title = panel_title(cells[0], results)
        else:
            title = shown(panel, results) or results.title or ""
        drawing = _Drawing(results, cells, title)
        yield f"score by {keys} {panel}", drawing.lines() if len(columns) == 1 else drawing.heat_maps()


def _figure_name(cell: Cell, columns: Sequence[str]) -> str:
    """Returns what is left of a cell's dataset and split once the axes show these settings."""
    if "dataset" in columns:
        return ""  # as in the main table, each dataset may come with its own split
    return cell.fixed["dataset"] if "split" in columns else panel_of(cell)


def _axis_title(key: str) -> str:
    """Returns a key in words, such as "weight decay" for `train.weight_decay`."""
    return _AXIS_TITLES.get(key) or re.sub(r"[._]+", " ", re.sub(r"^(model|train|dataset)\.", "", key)).strip()


def _value(cell: Cell, column: str) -> Any:
    """Returns a cell's value of a setting, or None if it does not have one."""
    value = cell.fixed[column]
    return None if pd.isna(value) or is_mixed(cell.fixed, column) else value


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


class _Axis:
    """Holds a setting's values among some cells: numbers in rising order, and then names in the order of the sweep."""

    def __init__(self, column: str, cells: Sequence[Cell], results: Results) -> None:
        self.column = column
        key = KEY_OF.get(column, column)
        self.title = shown(key, results, otherwise=_axis_title(key))
        values = {comparable(value): value for value in (_value(cell, column) for cell in cells)}.values()
        self.values = sorted(filter(_is_number, values)) + [value for value in values if not _is_number(value)]
        self.is_numeric = all(map(_is_number, self.values))
        self._indices = {comparable(value): index for index, value in enumerate(self.values)}
        self._texts = [self._text(value, results) for value in self.values]

    def _text(self, value: Any, results: Results) -> str:
        if value is None:
            return "none"
        if self.column == "missing_rate":
            return percent(value)
        return f"{value:.4g}" if isinstance(value, float) else setting_text(self.column, value, results)

    def index(self, cell: Cell) -> int:
        return self._indices[comparable(_value(cell, self.column))]

    def position(self, cell: Cell) -> float:
        """Returns where a line has this cell's point: at its value if all values are numbers, else at its index."""
        return _value(cell, self.column) if self.is_numeric else self.index(cell)

    def mark_positions(self, axes: Axes) -> None:
        """Gives the x axis its scale and ticks, for points that were drawn at their `position`."""
        if self.column == "missing_rate":
            axes.xaxis.set_major_formatter(PercentFormatter(1))
        elif self.is_numeric:
            grid_axis(axes, np.array(self.values, float))
        else:
            self.mark_indices(axes)

    def mark_indices(self, axes: Axes, on_y: bool = False) -> None:
        """Labels evenly spaced places on the x axis or, with `on_y`, on the y axis."""
        step = 1 + (len(self.values) - 1) // _MOST_TICKS
        ticks, texts = range(0, len(self.values), step), self._texts[::step]
        if on_y:
            axes.set_yticks(ticks, texts)
        elif sum(map(len, texts)) > _MOST_UNSLANTED_CHARACTERS:
            axes.set_xticks(ticks, texts, rotation=35, horizontalalignment="right")
        else:
            axes.set_xticks(ticks, texts)


class _Drawing:
    """Draws one figure."""

    def __init__(self, results: Results, cells: list[Cell], title: str) -> None:
        self.results = results
        self.columns = results.axis_columns
        self.cells = cells
        self.title = title
        has_several_metrics = len({cell.headline for cell in cells}) > 1
        datasets = {cell.fixed["dataset"] for cell in cells}
        self.has_several_splits_of_a_dataset = len({panel_of(cell) for cell in cells}) > len(datasets)
        self.score_name = "test score" if has_several_metrics else f"test {common_metric(cells).title}"

    def lines(self) -> Figure:
        """Returns a line for each method with a band of one standard deviation, and a panel for each missing rate."""
        [column] = self.columns
        methods, title = self._best_methods(MOST_LINES)
        # A method that lacks the setting, as one without a norm lacks a scale, is drawn as a horizontal line.
        sloped = {name: cells for name, cells in methods.items() if any(_value(c, column) is not None for c in cells)}
        axis = _Axis(column, [cell for cells in sloped.values() for cell in cells], self.results)
        styles = line_styles(methods)
        rates = sorted({self._rate(cell) for cell in self.cells})
        figure, all_axes = panel_figure(title, len(rates))
        for axes, rate in zip(all_axes, rates, strict=True):
            axes.set(xlabel=axis.title, title=self._rate_text(rate))
            for name, cells in methods.items():
                at_rate = [cell for cell in cells if self._rate(cell) == rate]
                if at_rate and name in sloped:
                    _draw_line(axes, at_rate, axis, name=name, style=styles[name])
                elif at_rate:
                    _draw_horizontal_line(axes, at_rate[0], name=name, style=styles[name])
            axis.mark_positions(axes)
            if axes is not all_axes[0]:
                axes.sharey(all_axes[0])
        all_axes[0].set_ylabel(self.score_name)
        all_axes[0].autoscale()
        return with_legend(figure)

    def heat_maps(self) -> Figure:
        """Returns a map for each method and missing rate. They share one scale of colours."""
        methods, title = self._best_methods(_MOST_METHODS_WITH_MAPS)
        maps: dict[str, list[Cell]] = {}
        for name, cells in methods.items():
            for cell in sorted(cells, key=self._rate):
                heading = ", ".join(filter(None, [name, self._rate_text(self._rate(cell))]))
                maps.setdefault(heading, []).append(cell)
        means = pd.Series([cell.test_scores.mean() for cells in maps.values() for cell in cells])
        scale = Normalize(means.min(), means.max())
        figure, all_axes = panel_figure(title, len(maps), columns=2, height=2.5)
        for axes, (heading, cells) in zip(all_axes, maps.items(), strict=True):
            across, up = (_Axis(column, cells, self.results) for column in self.columns)
            _draw_map(axes, cells, across=across, up=up, scale=scale)
            axes.set_title(heading)
        figure.colorbar(ScalarMappable(scale, _COLOURS), ax=all_axes, label=self.score_name, aspect=30)
        return figure

    def _best_methods(self, most: int) -> tuple[dict[str, list[Cell]], str]:
        """Returns the cells of each method by its name, and the figure's title, which says if any are left out."""
        methods: dict[str, list[Cell]] = {}
        for cell in self.cells:
            name = label_without(self.columns, cell, self.results)
            if self.has_several_splits_of_a_dataset and "split" not in self.columns:
                name += f" ({cell.fixed['split']} split)"
            methods.setdefault(name, []).append(cell)
        if len(methods) <= most:
            return methods, self.title
        best_first = sorted(methods, key=lambda name: min(rank(cell.chosen) for cell in methods[name]))
        title = f"{self.title or 'Methods'}, the {most} best of {len(methods):,} by validation"
        return {name: methods[name] for name in best_first[:most]}, title

    def _rate(self, cell: Cell) -> float:
        """Returns the missing rate whose panel has this cell. If the rate is on an axis, all cells share a panel."""
        return 0 if "missing_rate" in self.columns else cell.rate

    def _rate_text(self, rate: float) -> str:
        return f"{percent(rate)} missing" if any(map(self._rate, self.cells)) else ""


def _draw_line(axes: Axes, cells: list[Cell], axis: _Axis, name: str, style: dict[str, Any]) -> None:
    cells = sorted(cells, key=axis.position)
    positions = [axis.position(cell) for cell in cells]
    means = np.array([cell.test_scores.mean() for cell in cells])
    spreads = np.array([cell.test_scores.std() for cell in cells])
    axes.plot(positions, means, label=name, gid=IN_LEGEND, **style)
    axes.fill_between(
        positions, means - spreads, means + spreads, color=style["color"], alpha=BAND_OPACITY, linewidth=0
    )
    for cell in picks(cells):
        draw_star(axes, axis.position(cell), cell.test_scores.mean(), style["color"])
        axes.set_xlabel(f"{axis.title} ({_STAR_MEANING})")


def _draw_horizontal_line(axes: Axes, cell: Cell, name: str, style: dict[str, Any]) -> None:
    mean, spread = cell.test_scores.mean(), cell.test_scores.std()
    axes.axhline(mean, label=name, gid=IN_LEGEND, color=style["color"], linestyle=style["linestyle"])
    if not np.isnan(spread):
        axes.axhspan(mean - spread, mean + spread, color=style["color"], alpha=BAND_OPACITY, linewidth=0)


def _draw_map(axes: Axes, cells: list[Cell], across: _Axis, up: _Axis, scale: Normalize) -> None:
    means = np.full((len(up.values), len(across.values)), np.nan)
    for cell in cells:
        means[up.index(cell), across.index(cell)] = cell.test_scores.mean()
    axes.imshow(means, origin="lower", aspect="auto", norm=scale, cmap=_COLOURS)
    across.mark_indices(axes)
    up.mark_indices(axes, on_y=True)

    picked = picks(cells)
    prints_scores = max(means.shape) <= _MOST_SCORES_ACROSS
    for cell in cells:
        mean = cell.test_scores.mean()
        lines = ["★"] if cell in picked else []
        if prints_scores:
            lines.append(f"{mean:.3f}")
        colour = "black" if scale(mean) >= _LIGHT_FROM else "white"
        axes.text(across.index(cell), up.index(cell), "\n".join(lines), ha="center", va="center", size=6, color=colour)
    axes.set(xlabel=f"{across.title} ({_STAR_MEANING})" if picked else across.title, ylabel=up.title)
