"""report.html"""

import base64
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from ..select.results import Results
from .naming import label, missing_text, panel_of, value_text
from .tables import Entry, Table

_MOST_TRIALS = 20_000  # a browser stalls on many more rows


def html(results: Results, tables: list[Table], lines: list[str], images: dict[str, bytes]) -> str:
    template = jinja2.Template(Path(__file__).with_name("report.html.jinja").read_text("utf-8"), autoescape=True)
    chosen = {
        f"{label(cell.fixed, results)}: {panel_of(cell)}, {missing_text(cell)} missing": [
            f"{key}={value if isinstance(value, list) else value_text(value)}"
            for key, value in results.chosen_settings(cell).items()
            if isinstance(value, list) or not (pd.isna(value) or value == "")
        ]
        for cell in results.cells
        if len(cell.chosen)
    }
    return template.render(
        title=results.title or "Depth sweep",
        tables=tables,
        lines=lines,
        images={name: base64.b64encode(png).decode() for name, png in images.items()},
        bands=any(len(cell.chosen) > 1 for cell in results.cells),
        chosen=chosen,
        trials=_trials(results),
        runs=results.manifests,
    )


def _trials(results: Results) -> Table:
    def text(value: Any) -> Entry:
        return Entry("" if pd.isna(value) else f"{value:.4g}" if isinstance(value, float) else str(value))

    trials = results.trials
    rows = [list(map(text, row)) for row in trials.head(_MOST_TRIALS).itertuples(index=False)]
    notes = [f"These are the first {_MOST_TRIALS:,}; results.csv has all."] * (len(trials) > _MOST_TRIALS)
    return Table(f"All {len(trials):,} trials", list(trials), rows, notes, headline=False)
