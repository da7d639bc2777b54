"""Tables, figures and HTML from run folders. Nothing here imports torch."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from ..errors import ConfigError
from ..plan.config import ReportConfig
from ..select.distances import distance_rows
from ..select.ranking import leaderboard_rows
from ..select.results import Results, read_results
from ..store.assessment import read_assessment
from ..store.disk import write_whole, writing_to
from ..store.runfolder import is_ours
from . import render
from .assessment import assessment_lines
from .baseline import Comparison, baseline_tables, compare, comparison_rows, references
from .leaderboard import leaderboard_tables
from .main_table import main_tables
from .naming import panels
from .page import html
from .spreadsheet import write_csv
from .tables import Table, balanced_table, distance_table, paired_table, paper_table


@dataclass(frozen=True)
class Report:
    folder: Path
    trials: pd.DataFrame
    text: str  # for a terminal
    warnings: list[str]  # those among the text


def arrange(results: Results, report: ReportConfig) -> Results:
    """Raises if the layout does not fit these trials."""
    references(arranged := results.arranged(report))
    return arranged


def as_recorded(results: Results) -> tuple[Results, list[str]]:
    """In the run's own layout or, with a warning, in one that fits: a search's rows are not known before it ends."""
    try:
        return arrange(results, results.report), []
    except ConfigError as error:
        plain = replace(results.report, columns=None, baseline=None)
        return results.arranged(plain), [f"Warning: {error} pairnorm-report can change it without training."]


def write_report(folders: Sequence[Path], out: Path, layout: ReportConfig | None = None) -> Report:
    """layout: in place of the first folder's own."""
    results = read_results(folders)
    results, lines = (arrange(results, layout), []) if layout else as_recorded(results)
    assessment = read_assessment(folders[0]) if len(folders) == 1 else None
    lines += assessment_lines(assessment) if assessment else []
    pairs = references(results)
    comparisons = None if pairs is None else compare(pairs)
    files = {
        "results.csv": results.trials,
        "summary.csv": results.summary,
        "by_distance.csv": distance_rows(results.cells),
        "leaderboard.csv": leaderboard_rows(list(panels(results).values()), pairs) if results.is_leaderboard else None,
        "comparisons.csv": None if comparisons is None else comparison_rows(results, comparisons),
        "history.csv": results.history if results.is_diagnosed else None,
        "layers.csv": results.layers if results.is_diagnosed else None,
    }
    for name, rows in files.items():
        if rows is not None:
            write_csv(rows, out / name)
    tables = _tables(results, comparisons)
    headlines = [table for table in tables if table.headline]
    write_whole(out / "table.md", render.markdown(tables, lines))
    write_whole(out / "table.tex", render.latex(headlines))
    images = {}
    if results.report.figures if layout else any(manifest.report.figures for manifest in results.manifests):
        from .figures import figure_files

        images = figure_files(results, assessment)
    with writing_to(out):
        for path in [*out.glob("figures/pairnorm-*"), *(out / name for name in files if files[name] is None)]:
            if is_ours(path):
                path.unlink()
    for name, formats in images.items():
        for suffix, content in formats.items():
            write_whole(out / "figures" / f"pairnorm-{name}.{suffix}", content)
    write_whole(out / "report.html", html(results, tables, lines, {name: one["png"] for name, one in images.items()}))
    warnings = [note for table in headlines for note in table.notes] + lines
    warnings = [note for note in dict.fromkeys(warnings) if note.startswith("Warning")]
    return Report(out, results.trials, render.terminal(headlines, lines), warnings)


def _tables(results: Results, comparisons: list[Comparison] | None) -> list[Table]:
    ranked = results.is_leaderboard and results.report.columns is None
    tables = [] if ranked else list(main_tables(results))
    for panel, cells in panels(results).items():
        if ranked:
            tables += leaderboard_tables(results, panel, cells, references(results))
        else:
            tables += [paired_table(results, panel, cells)] * (comparisons is None and results.column != "depth")
        if not ranked or cells[0].fixed["split"] == "development":  # a leaderboard's grids are not Table 1's
            tables.append(paper_table(results, panel, cells))
        tables += [balanced_table(results, panel, cells), distance_table(results, panel, cells)]
    tables += baseline_tables(results, comparisons or [])
    return [table for table in tables if table.rows]
