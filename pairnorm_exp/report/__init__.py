"""Makes tables, figures and HTML from run folders. Nothing here imports torch.

What only some reports have, such as a baseline, a leaderboard or an assessment, is imported where it is called for.
"""

import glob
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from ..errors import ConfigError, as_line
from ..plan.config import ReportConfig
from ..study.select.cells import Cell
from ..study.select.distances import distance_rows
from ..study.select.results import Results, read_results
from ..study.store.assessment import Assessment, read_assessment
from ..study.store.disk import write_whole
from ..study.store.outputs import FIGURES, REPORT_FILES, Outputs
from . import render
from .against import Comparison, against_rows, compare_with_file
from .costs import cost_rows, costs_table
from .display_names import unused_name_warnings, with_display_names
from .latex import latex
from .main_table import main_tables
from .naming import panels
from .page import html_page
from .papers import compare_with_papers
from .spreadsheet import csv_text
from .tables import Table, distance_table, other_scores_table

if TYPE_CHECKING:
    from ..study.select.differences import Difference, References


# If a recorded layout does not fit, these are taken out one after the other. Those that change the scores come last.
_PARTS_OF_A_LAYOUT: list[dict[str, Any]] = [
    {"against": None},
    {"x": None, "y": None},
    {"baseline": None},
    {"rows": ()},
    {"only": {}},
    {"columns": None},
]


@dataclass(frozen=True)
class Report:
    """Says what `write_report` wrote, and where."""

    folder: Path
    trials: pd.DataFrame
    text: str  # for a terminal
    warnings: list[str]  # those among the text

    @property
    def whereabouts(self) -> str:
        """The lines that tell a user where to look."""
        return f"The scores and tables are in {self.folder}\nThe report is {self.folder / 'report.html'}"


class _Tables(NamedTuple):
    """Holds a report's tables, in the order in which they are shown."""

    main: list[Table]
    details: list[Table]
    costs: list[Table]

    @property
    def all(self) -> list[Table]:
        return self.main + self.details + self.costs


class _Tests(NamedTuple):
    """Holds what a report's cells are compared with."""

    baselines: "References | None"
    differences: dict[Cell, "Difference"]
    comparisons: list[Comparison]


def arrange(results: Results, report: ReportConfig) -> Results:
    """Returns the results in this layout, or raises a ConfigError if it does not fit their trials."""
    arranged = results.arranged(report)
    if report.rows:
        from .rows import with_named_rows

        arranged = with_named_rows(arranged)
    _baselines(arranged)  # raises if the baseline gives no comparison
    if report.against:
        _comparisons(arranged)  # raises if the file cannot be read
    return arranged


def arrange_as_recorded(results: Results) -> tuple[Results, list[str]]:
    """Returns the results in the run's own layout or, with a warning, in a plainer one if that does not fit.

    A layout cannot always be checked before training, because a search's rows are not known until it ends.
    """
    report = results.report
    warnings: dict[str, None] = {}
    for without in _PARTS_OF_A_LAYOUT:
        try:
            return arrange(results, report), list(warnings)
        except ConfigError as error:
            warnings[f"Warning: {error} pairnorm-report can change it without training."] = None
            report = replace(report, **without)
    return results.arranged(report), list(warnings)


def leaderboard_of(results: Results) -> pd.DataFrame:
    """Returns the rows of leaderboard.csv for a run, whatever its layout is."""
    from ..study.select.ranking import leaderboard_rows

    results, _ = arrange_as_recorded(results)
    return leaderboard_rows(list(panels(results).values()), _baselines(results))


def _baselines(results: Results) -> "References | None":
    if results.report.baseline is None:
        return None
    from .baseline import baselines_of

    return baselines_of(results)


def _differences(results: Results) -> dict[Cell, "Difference"]:
    """Returns the report's paired tests. Without a baseline, a table of several runs has each norm against none."""
    compares_norms = results.has_repeats and results.column != "depth" and not _is_ranked(results)
    if results.report.baseline is None and not compares_norms:
        return {}
    from ..study.select.differences import against_no_norm, compare

    return compare(_baselines(results) or against_no_norm(results.cells))


def _comparisons(results: Results) -> list[Comparison]:
    """Returns our cells beside the figures of `report.against`, or else beside those that the package has."""
    if results.report.against:
        return [compare_with_file(results, Path(results.report.against))]
    return compare_with_papers(results)


def _is_ranked(results: Results) -> bool:
    return results.is_leaderboard and results.report.columns is None


def write_report(
    folders: Sequence[Path],
    out: Path,
    layout: ReportConfig | None = None,
    select_over: Sequence[str] | None = None,
    told: Collection[str] = (),
) -> Report:
    """Joins the run folders, and writes their CSV files, tables, figures and report.html to `out`.

    Args:
        layout, select_over: If given, they take the place of the first folder's own.
        told: The warnings that the user has already seen. They are left out of the report's `text`.
    """
    results = read_results(folders, select_over)
    lines: list[str] = []  # what is said outside any table
    if layout:
        results = arrange(results, layout)
        wants_figures = layout.figures
    else:
        results, lines = arrange_as_recorded(results)
        wants_figures = any(manifest.report.figures for manifest in results.manifests)
    assessment = read_assessment(folders[0]) if len(folders) == 1 else None
    if assessment:
        from .assessment import assessment_lines

        lines += map(as_line, assessment_lines(assessment))
    lines += _planning_warnings(folders, results)
    lines += unused_name_warnings(results)
    tests = _Tests(_baselines(results), _differences(results), _comparisons(results))
    lines += [line for comparison in tests.comparisons for line in comparison.lines()]

    # The terminal and the CSV files have the names that are typed in commands. All else has the display names.
    headlines = [table for table in _tables(results, tests).all if table.headline]
    displayed = with_display_names(results)
    tables = _tables(displayed, tests)

    csv_files = _csv_files(results, tests) | {"importance.csv": _importance_rows(assessment)}
    files: dict[str, str | bytes] = {name: csv_text(rows) for name, rows in csv_files.items() if rows is not None}
    files |= {name: text for name, text in _latex_files(tables).items() if text is not None}
    files["table.md"] = render.markdown(tables.all, lines)

    images = {}
    if wants_figures or results.axis_columns:
        from .figures import figure_files  # matplotlib is slow to import

        images = figure_files(results, assessment)
    for name, formats in images.items():
        files |= {f"figures/pairnorm-{name}.{suffix}": content for suffix, content in formats.items()}
    pngs = {name: formats["png"] for name, formats in images.items()}
    files["report.html"] = html_page(displayed, tables=tables.all, lines=lines, images=pngs)
    _replace_report(out, files)

    lines = [line for line in lines if line not in told]
    notes = [note for table in headlines for note in table.notes] + lines
    warnings = [note for note in dict.fromkeys(notes) if note.startswith("Warning")]
    return Report(folder=out, trials=results.trials, text=render.terminal(headlines, lines), warnings=warnings)


def _planning_warnings(folders: Sequence[Path], results: Results) -> list[str]:
    """Returns the warnings about the data, and about members that an ensemble had to do without.

    In a join, each names its folder.
    """
    warnings = []
    for folder, manifest in zip(folders, results.manifests, strict=True):
        origin = f" [{folder}]" if len(folders) > 1 else ""
        data_notes = [note for job in manifest.jobs for note in job.data.notes]
        warnings += [f"{note}{origin}" for note in data_notes if note.startswith("Warning")]
        warnings += [f"Warning: {sentence}{origin}" for sentence in manifest.left_out]
    return list(dict.fromkeys(warnings))


def _csv_files(results: Results, tests: _Tests) -> dict[str, pd.DataFrame | None]:
    """Returns the rows of each CSV file by its name, or None for a file that this report does not have."""
    if results.is_untrained:
        return {"results.csv": results.trials, "layers.csv": results.layers, "decay.csv": results.decay}
    return {
        "results.csv": results.trials,
        "summary.csv": results.summary,
        "choices.csv": results.choices,
        "costs.csv": cost_rows(results),
        "ranks.csv": _rank_rows(results),
        "by_distance.csv": distance_rows(results.cells),
        "leaderboard.csv": leaderboard_of(results) if results.is_leaderboard else None,
        "comparisons.csv": _comparison_rows(results, tests.differences),
        "against.csv": against_rows(tests.comparisons, results) if tests.comparisons else None,
        "history.csv": results.history if results.is_diagnosed else None,
        "layers.csv": results.layers if results.is_diagnosed else None,
    }


def _comparison_rows(results: Results, differences: dict[Cell, "Difference"]) -> pd.DataFrame | None:
    if results.report.baseline is None:
        return None
    from .differences import comparison_rows

    return comparison_rows(results, differences)


def _rank_rows(results: Results) -> pd.DataFrame | None:
    if not results.has_several_datasets:
        return None
    from .ranks import rank_rows

    return rank_rows(results)


def _importance_rows(assessment: Assessment | None) -> pd.DataFrame | None:
    if assessment is None or not assessment.importance:
        return None
    return pd.DataFrame(assessment.importance, columns=["source", "importance"])


def _replace_report(out: Path, files: Mapping[str, str | bytes]) -> None:
    """Puts these files in the place of an earlier report's. It writes none if another file is in the way of one."""
    outputs = Outputs(out)
    patterns = list(map(glob.escape, files))
    outputs.claim(patterns)
    outputs.remove(name for name in outputs.ours([*REPORT_FILES, *FIGURES]) if name not in files)
    for name, content in files.items():
        write_whole(out / name, content)
    outputs.settle(patterns)


def _latex_files(tables: _Tables) -> dict[str, str | None]:
    """Returns the text of each LaTeX file by its name, or None for a file that would have no table."""
    by_file = {
        "table.tex": tables.main,
        "details.tex": [table for table in tables.details if table.headline],
        "costs.tex": tables.costs,
    }
    return {name: latex(in_file) if in_file else None for name, in_file in by_file.items()}


def _tables(results: Results, tests: _Tests) -> _Tables:
    """Returns every table that has any rows. A leaderboard of several datasets starts with a table of them all."""
    if results.is_untrained:
        from .untrained import decay_tables

        return _Tables(main=list(decay_tables(results)), details=[], costs=[])
    is_ranked = _is_ranked(results)
    rankings_are_main = is_ranked and not results.has_several_datasets
    main = [] if rankings_are_main else list(main_tables(results, with_caveats=not is_ranked))
    details: list[Table] = []
    for panel, cells in panels(results).items():
        if is_ranked:
            from .leaderboard import leaderboard_tables

            rankings = leaderboard_tables(results, panel, cells, tests.baselines)
            if rankings_are_main:
                main += rankings
            else:
                details += rankings
        if not tests.differences.keys().isdisjoint(cells):
            from .differences import difference_table

            details.append(difference_table(results, panel, cells, tests.differences))
        details.append(other_scores_table(results, panel, cells))
        details.append(distance_table(results, panel, cells))
    details += [table for comparison in tests.comparisons for table in comparison.tables(results)]
    costs = costs_table(results)
    return _Tables(main, details=[table for table in details if table.rows], costs=[costs] if costs.rows else [])
