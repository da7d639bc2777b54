"""Figures at the width of a journal's column, or of its page where there are panels."""

import io
import re
import warnings
from collections.abc import Iterator
from itertools import chain, cycle
from typing import Any

import matplotlib
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from ..plan.records import Assessment
from ..select.cells import Cell, groups, rank
from ..select.results import Results
from .assessment_figure import draw_assessment
from .naming import label, missing_text, panels, percent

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
_MOST_LINES = 40
_SMOOTHNESS = {
    "test_loss": "loss (dotted: train, dashed: val)",
    "test_acc": "accuracy (dotted: train, dashed: val)",
    "row_diff": "row-diff",
    "col_diff": "col-diff",
    "dirichlet_energy": "Dirichlet energy / ‖H‖²",
    "mean_average_distance": "mean average distance",
}


def draw_figures(results: Results, assessment: Assessment | None) -> dict[str, dict[str, bytes]]:
    """Each figure's PDF and PNG, by a name that is safe in a path."""
    names = dict.fromkeys(label(_method(cell), results) for cell in results.cells)
    styles = {
        name: {"color": colour, "marker": marker, "linestyle": dash}
        for name, colour, marker, dash in zip(names, cycle(_COLOURS), cycle(_MARKERS), cycle(_DASHES))
    }
    images: dict[str, dict[str, bytes]] = {}
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings(action="ignore"):  # glyphs that the font lacks
        drawn = [("chosen model", draw_assessment(assessment, PAGE))] if assessment else []
        for title, figure in chain(drawn, _by_panel(results, styles)):
            name = re.sub(r"[^A-Za-z0-9_]+", "-", title).strip("-")
            name += f"-{len(images)}" if name in images else ""
            images[name] = {"png": _saved(figure, "png")}
            figure.set_layout_engine("none")  # laying out is half the cost, and need not be done twice
            images[name]["pdf"] = _saved(figure, "pdf")
    return images


def _by_panel(results: Results, styles: dict[str, Any]) -> Iterator[tuple[str, Figure]]:
    for panel, cells in panels(results).items():
        for kind, figure in _Drawing(results, styles, panel, cells).figures():
            yield f"{panel[:80]} {kind}", figure


def _saved(figure: Figure, suffix: str) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=suffix, dpi=300)
    return buffer.getvalue()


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
        self.rates = sorted(self.missing)

    def figures(self) -> Iterator[tuple[str, Figure]]:
        if len(self.rates) > 1 and "depth" not in self.cells[0].fixed:
            yield "accuracy by missing rate", self._by_rate()
        if self.results.is_leaderboard and self.cells:
            yield "accuracy by time", self._by_time()
        elif self.results.frame.depth.nunique() > 1 and self.cells:
            yield "accuracy by depth", self._by_depth()
            for rate in self.rates if self.results.frame.row_diff.notna().any() else []:
                yield f"smoothness {percent(rate)}", self._smoothness(rate)

    def _canvas(self, count: int, columns: int = 3) -> tuple[Figure, list[Axes]]:
        columns = min(count, columns)
        rows = -(-count // columns)
        figure = Figure((COLUMN if columns == 1 else PAGE, 0.3 + 2.1 * rows), layout="constrained")
        figure.suptitle(self.panel, fontsize=8)
        return figure, [figure.add_subplot(rows, columns, i + 1) for i in range(count)]

    def _finish(self, figure: Figure) -> Figure:
        entries = {line.get_label(): line for axes in figure.axes for line in axes.lines if line.get_gid() == "named"}
        width, height = figure.get_size_inches()
        longest = max((len(str(name)) for name in entries), default=0)
        columns = max(1, min(len(entries), int(width / (0.55 + 0.055 * longest))))
        figure.set_size_inches(width, height + 0.16 * -(-len(entries) // columns))
        figure.legend(entries.values(), [f" {name}" for name in entries], loc="outside lower center", ncols=columns)
        return figure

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
        figure, [axes] = self._canvas(1)
        for name in self.styles:
            if chosen := [cell.chosen for cell in self.cells if label(_method(cell), self.results) == name]:
                self._line(axes, pd.concat(chosen), "missing_rate", "test_acc", name, name)
        axes.set(xlabel="missing rate", ylabel="test accuracy")
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        return self._finish(figure)

    def _by_depth(self) -> Figure:
        """A panel per missing rate, and per model where several models have several lines each."""
        models = list(dict.fromkeys(cell.fixed.get("model") for cell in self.cells))
        split: list[Any] = models if len(self.styles) >= 2 * len(models) > 2 else [None]
        places = [(rate, model) for rate in self.rates for model in split]
        figure, all_axes = self._canvas(len(places), len(split) if 1 < len(split) < 4 else 3)
        for axes, (rate, model) in zip(all_axes, places, strict=True):
            for name, trials, cells in self._curves(rate):
                if model in (None, cells[0].fixed.get("model")):
                    self._line(axes, trials, "depth", "test_acc", name, name)
                    if "depth" not in cells[0].fixed:
                        best, colour = cells[0].chosen, self.styles[name]["color"]
                        axes.scatter(
                            best.depth.iloc[0],
                            best.test_acc.mean(),
                            70,
                            colour,
                            marker="*",
                            edgecolors="white",
                            linewidths=0.4,
                            zorder=3,
                        )
            axes.set(
                xlabel="depth (★ chosen by validation)",
                title=f"{f'{model}, ' if model else ''}{self.missing[rate]} missing",
            )
            axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
            if axes is not all_axes[0]:
                axes.sharey(all_axes[0])
        all_axes[0].set_ylabel("test accuracy")
        all_axes[0].autoscale()
        return self._finish(figure)

    def _smoothness(self, rate: float) -> Figure:
        figure, all_axes = self._canvas(len(_SMOOTHNESS))
        figure.suptitle(f"{self.panel}, {self.missing[rate]} missing", fontsize=8)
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
            axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
        return self._finish(figure)

    def _by_time(self) -> Figure:
        figure, all_axes = self._canvas(len(self.rates))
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
        return self._finish(figure)
