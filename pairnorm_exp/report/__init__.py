"""Tables, figures and HTML from run folders. Nothing here imports torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from ..select.distances import distance_rows
from ..select.ranking import leaderboard_rows
from ..select.results import Results, read_results
from ..store.assessment import read_assessment
from ..store.disk import write_whole, writing_to
from . import render
from .assessment import assessment_lines
from .leaderboard import leaderboard_tables
from .naming import panels
from .spreadsheet import write_csv
from .tables import Table, accuracy_table, balanced_table, distance_table, paired_table, paper_table


@dataclass(frozen=True)
class Report:
    folder: Path
    trials: pd.DataFrame
    text: str  # for a terminal
    warnings: list[str]  # those among the text


def write_report(folders: Sequence[Path], out: Path) -> Report:
    results = read_results(folders)
    assessment = read_assessment(folders[0]) if len(folders) == 1 else None
    lines = assessment_lines(assessment) if assessment else []
    write_csv(results.trials, out / "results.csv")
    write_csv(results.summary, out / "summary.csv")
    write_csv(distance_rows(results.cells), out / "by_distance.csv")
    if results.is_leaderboard:
        write_csv(leaderboard_rows(list(panels(results).values())), out / "leaderboard.csv")
    tables = _tables(results)
    headlines = [table for table in tables if table.headline]
    write_whole(out / "table.md", render.markdown(tables, lines))
    write_whole(out / "table.tex", render.latex(headlines))
    images = {}
    if any(manifest.report.figures for manifest in results.manifests):
        from .figures import draw_figures

        images = draw_figures(results, assessment)
    with writing_to(out):
        stale = [*out.glob("figures/pairnorm-*"), *([] if results.is_leaderboard else out.glob("leaderboard.csv"))]
        for path in stale:
            path.unlink()
    for name, formats in images.items():
        for suffix, content in formats.items():
            write_whole(out / "figures" / f"pairnorm-{name}.{suffix}", content)
    write_whole(
        out / "report.html", render.html(results, tables, lines, {name: one["png"] for name, one in images.items()})
    )
    warnings = [note for table in headlines for note in table.notes] + lines
    warnings = [note for note in dict.fromkeys(warnings) if note.startswith("Warning")]
    return Report(out, results.trials, render.terminal(headlines, lines), warnings)


def _tables(results: Results) -> list[Table]:
    tables: list[Table] = []
    for panel, cells in panels(results).items():
        if results.is_leaderboard:
            tables += leaderboard_tables(results, panel, cells)
        else:
            tables += [
                accuracy_table(results, panel, cells),
                paired_table(results, panel, cells),
                paper_table(results, panel, cells),
            ]
        tables += [balanced_table(results, panel, cells), distance_table(results, panel, cells)]
    return [table for table in tables if table.rows]
