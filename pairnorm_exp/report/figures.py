"""Scores and measures against depth, missing rate and time."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from ..plan.records import Assessment
from ..select.cells import Cell, groups, rank
from ..select.results import Results
from .assessment_figure import draw_assessment
from .canvas import canvas, depth_axis, line_styles, saved, styled, value_axis, with_legend
from .diagnosis_figures import diagnosis_figures
from .naming import common_metric, label, missing_text, panels, percent

_MOST_LINES = 40
_SMOOTHNESS = {
    "test_loss": "loss (dotted: train, dashed: val)",
    "test_acc": "accuracy (dotted: train, dashed: val)",
    "row_diff": "row-diff",
    "col_diff": "col-diff",
    "dirichlet_energy": "Dirichlet energy / ‖H‖²",
    "mean_average_distance": "mean average distance",
    "effective_rank": "effective rank",
}


def draw_figures(results: Results, assessment: Assessment | None) -> dict[str, Figure]:
    """By a name that is safe in a path."""
    styles, figures = line_styles(label(_method(cell), results) for cell in results.cells), dict[str, Figure]()
    with styled():
        drawn = [("chosen model", draw_assessment(assessment))] if assessment else []
        for title, figure in chain(drawn, _by_panel(results, styles)):
            name = re.sub(r"[^A-Za-z0-9_]+", "-", title).strip("-")
            figures[name + f"-{len(figures)}" * (name in figures)] = figure
    return figures


def figure_files(results: Results, assessment: Assessment | None) -> dict[str, dict[str, bytes]]:
    files: dict[str, dict[str, bytes]] = {}
    figures = draw_figures(results, assessment)
    for name in list(figures):
        files[name] = {"png": saved(figure := figures.pop(name), "png")}
        figure.set_layout_engine("none")  # laying out is half the cost, and need not be done twice
        files[name]["pdf"] = saved(figure, "pdf")
        figure.clear()
    return files


def _by_panel(results: Results, styles: dict[str, Any]) -> Iterator[tuple[str, Figure]]:
    for panel, cells in panels(results).items():
        for kind, figure in _Drawing(results, styles, panel, cells).figures():
            yield f"{panel[:80]} {kind}", figure


def _method(cell: Cell) -> dict[str, Any]:
    return {key: value for key, value in cell.fixed.items() if key != "depth"}


class _Drawing:
    def __init__(self, results: Results, styles: dict[str, Any], panel: str, cells: list[Cell]) -> None:
        finished = [cell for cell in cells if len(cell.chosen)]
        names = list(dict.fromkeys(label(_method(c), results) for c in sorted(finished, key=lambda c: rank(c.chosen))))
        self.results, self.styles = results, {name: styles[name] for name in styles if name in names[:_MOST_LINES]}
        self.panel = panel + (
            f", the {_MOST_LINES} best of {len(names):,} by validation" if names[_MOST_LINES:] else ""
        )
        self.cells = [cell for cell in finished if label(_method(cell), results) in self.styles]
        self.missing = {cell.rate: missing_text(cell) for cell in self.cells}
        self.rates, self.metric = sorted(self.missing), common_metric(cells)
        self.score = f"test_{self.metric.name}"

    def figures(self) -> Iterator[tuple[str, Figure]]:
        if len(self.rates) > 1 and "depth" not in self.cells[0].fixed:
            yield "accuracy by missing rate", self._by_rate()
        if self.results.is_leaderboard and self.cells:
            yield "accuracy by time", self._by_time()
        elif self.results.frame.depth.nunique() > 1 and self.cells:
            yield "accuracy by depth", self._by_depth()
            for rate in self.rates if self.results.frame.row_diff.notna().any() else []:
                yield f"smoothness {percent(rate)}", self._smoothness(rate)
        for rate in self.rates if self.results.is_diagnosed else []:
            methods = {name: trials for name, trials, _ in self._curves(rate)}
            for kind, figure in diagnosis_figures(self._title(rate), methods, self.styles):
                yield f"{kind} {percent(rate)}", figure

    def _title(self, rate: float) -> str:
        return self.panel + f", {self.missing[rate]} missing" * self.lacks_features

    @property
    def lacks_features(self) -> bool:
        return any(text != percent(0) for text in self.missing.values())

    def _line(
        self, axes: Axes, trials: pd.DataFrame, x: str, y: str, name: str, legend: str = "", **style: Any
    ) -> None:
        by_x = trials.groupby(x)[y]
        mean, spread, style = by_x.mean(), by_x.std(), self.styles[name] | style
        axes.plot(mean.index, mean, label=legend, gid="named" if legend else None, **style)
        if legend and spread.notna().any():
            axes.fill_between(mean.index, mean - spread, mean + spread, color=style["color"], alpha=0.18, linewidth=0)

    def _curves(self, rate: float) -> Iterator[tuple[str, pd.DataFrame, list[Cell]]]:
        """For each method, the trials along depth with the other chosen values held fixed."""
        methods: dict[str, list[Cell]] = {}
        for cell in self.cells:
            if cell.rate == rate:
                methods.setdefault(label(_method(cell), self.results), []).append(cell)
        held = [key for key in self.results.over if key != "depth"]
        for name, cells in methods.items():
            lines = [next(g for g in groups(cell.trials, held) if cell.chosen.index[0] in g.index) for cell in cells]
            trials = pd.concat(lines)
            yield name, trials[trials.status == "ok"], cells

    def _by_rate(self) -> Figure:
        figure, [axes] = canvas(self.panel, 1)
        for name in self.styles:
            if chosen := [cell.chosen for cell in self.cells if label(_method(cell), self.results) == name]:
                self._line(axes, pd.concat(chosen), "missing_rate", self.score, name, name)
        axes.set(xlabel="missing rate", ylabel=f"test {self.metric.title}")
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        return with_legend(figure)

    def _by_depth(self) -> Figure:
        """A panel per missing rate, and per model where several models have several lines each."""
        models = list(dict.fromkeys(cell.fixed.get("model") for cell in self.cells))
        split: list[Any] = models if len(self.styles) >= 2 * len(models) > 2 else [None]
        places = [(rate, model) for rate in self.rates for model in split]
        figure, all_axes = canvas(self.panel, len(places), len(split) if 1 < len(split) < 4 else 3)
        for axes, (rate, model) in zip(all_axes, places, strict=True):
            starred = False
            for name, trials, cells in self._curves(rate):
                if model in (None, cells[0].fixed.get("model")):
                    self._line(axes, trials, "depth", self.score, name, name)
                    if cells[0].trials.depth.nunique() > 1:
                        best, colour, starred = cells[0].chosen, self.styles[name]["color"], True
                        axes.scatter(
                            best.depth.iloc[0],
                            best[self.score].mean(),
                            70,
                            colour,
                            marker="*",
                            edgecolors="white",
                            linewidths=0.4,
                            zorder=3,
                        )
            title = ", ".join([model] * bool(model) + [f"{self.missing[rate]} missing"] * self.lacks_features)
            axes.set(xlabel="depth" + " (★ chosen by validation)" * starred, title=title)
            depth_axis(axes)
            if axes is not all_axes[0]:
                axes.sharey(all_axes[0])
        all_axes[0].set_ylabel(f"test {self.metric.title}")
        all_axes[0].autoscale()
        return with_legend(figure)

    def _smoothness(self, rate: float) -> Figure:
        figure, all_axes = canvas(self._title(rate), len(_SMOOTHNESS))
        for axes, (score, title) in zip(all_axes, _SMOOTHNESS.items(), strict=True):
            for name, trials, _ in self._curves(rate):
                scale = trials.scale.iloc[0]
                legend = name if pd.isna(scale) else f"{name}, s = {scale:g}"
                self._line(axes, trials, "depth", score, name, legend, linestyle="-")
                for part, dash in (("train", ":"), ("val", "--")) if score.startswith("test") else ():
                    self._line(
                        axes,
                        trials,
                        "depth",
                        score.replace("test", part),
                        name,
                        linestyle=dash,
                        marker="",
                        linewidth=0.8,
                    )
            axes.set(xlabel="depth", title=title)
            depth_axis(axes)
            value_axis(axes)
        return with_legend(figure)

    def _by_time(self) -> Figure:
        figure, all_axes = canvas(self.panel, len(self.rates))
        for axes, rate in zip(all_axes, self.rates, strict=True):
            for name, _, [cell, *_] in self._curves(rate):
                seconds, scores = cell.trials.seconds.sum(), cell.chosen[f"test_{cell.metric.name}"]
                style = self.styles[name] | {"linestyle": "", "markersize": 4.5}
                axes.plot(seconds, scores.mean(), label=name, gid="named", **style)
                axes.errorbar(seconds, scores.mean(), scores.std(), color=style["color"], linewidth=0.8)
            axes.set(xscale="log", xlabel="seconds for all trials", title=f"{self.missing[rate]} missing")
            axes.xaxis.set_major_formatter("{x:g}")
            axes.xaxis.set_minor_formatter("")
        all_axes[0].set_ylabel(f"test {self.cells[0].metric.title}")
        return with_legend(figure)
