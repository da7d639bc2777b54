"""Fills the template of report.html."""

import base64
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from ..study.select.cells import Cell
from ..study.select.results import Results
from .naming import label, missing_phrase, panel_title, value_text
from .tables import Entry, Table

_MOST_TRIALS = 20_000  # a browser stalls on many more rows


def html_page(results: Results, tables: list[Table], lines: list[str], images: dict[str, bytes]) -> str:
    """Returns a page that needs no other file.

    Args:
        lines: What is said outside any table.
        images: The content of each figure's PNG file, by its name.
    """
    source = Path(__file__).with_name("report.html.jinja").read_text("utf-8")
    chosen = {}
    for cell in results.cells:
        if len(cell.chosen):
            heading = f"{label(cell.fixed, results)}: {panel_title(cell, results)}, {missing_phrase(cell)}"
            if cell.choices_differ:
                heading += f", as {cell.splits_with_usual_choice} of {len(cell.splits)} splits chose"
            chosen[heading] = _chosen_settings(cell, results)
    return jinja2.Template(source, autoescape=True).render(
        title=results.title or "Depth sweep",
        tables=tables,
        lines=lines,
        images={name: base64.b64encode(png).decode() for name, png in images.items()},
        bands=any(len(cell.chosen) > 1 for cell in results.cells),
        chosen=chosen,
        trials=_trials_table(results),
        runs=results.manifests,
    )


def _chosen_settings(cell: Cell, results: Results) -> list[str]:
    """Returns "key=value" for each setting of the cell's most frequent choice that has a value."""
    settings = []
    for key, value in results.chosen_settings(cell).items():
        if isinstance(value, list):
            settings.append(f"{key}={value}")
        elif not pd.isna(value) and value != "":
            settings.append(f"{key}={value_text(value)}")
    return settings


def _trials_table(results: Results) -> Table:
    trials = results.trials
    rows = []
    for values in trials.head(_MOST_TRIALS).itertuples(index=False):
        rows.append([Entry(_entry_text(value)) for value in values])
    notes = []
    if len(trials) > _MOST_TRIALS:
        notes.append(f"These are the first {_MOST_TRIALS:,}; results.csv has all.")
    return Table(title=f"All {len(trials):,} trials", header=list(trials), rows=rows, notes=notes, headline=False)


def _entry_text(value: Any) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, float):
        return f"{value:.4g}"
    return str(value)
