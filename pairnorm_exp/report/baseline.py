"""Finds the rows that `report.baseline` names, and the one of them that each other row is compared with."""

from ..errors import ConfigError
from ..study.select.cells import Cell
from ..study.select.columns import comparable
from ..study.select.differences import References
from ..study.select.results import Results
from .naming import label, method_name, panel_of, row_label, traits

_METHOD_KEYS = ("method", "model", "norm")
_MOST_ROWS_LISTED = 30

_FixedKeys = tuple[str, ...]  # the settings whose values a name states


def baselines_of(results: Results) -> References:
    """Returns the baseline of each cell that has one, or raises a ConfigError if that would compare nothing."""
    references = _pair_with_baselines(results, _named_cells(results))
    setting = f"report.baseline={results.report.baseline}"
    if not references:
        raise ConfigError(
            f"{setting} gives no comparison, because no other row is shown beside it, or it names several rows. "
            "Name one row in full, or write report.baseline=null."
        )
    if all(cell.repeats.isdisjoint(baseline.repeats) for cell, baseline in references.items()):
        raise ConfigError(
            f"{setting} gives no comparison, because it shares no seed and split with another row. "
            "Give the runs the same seed, dataset.split_seed and dataset.folds, or write report.baseline=null."
        )
    return references


def _named_cells(results: Results) -> dict[Cell, _FixedKeys]:
    """Returns the cells that the baseline's name fits, each with the settings that the name states."""
    wanted = _normalized(str(results.report.baseline))
    names_by_cell = [_names_of(cell, results) for cell in results.cells]
    # The most exact kind of name that fits any cell decides.
    for names_of_one_kind in zip(*names_by_cell, strict=True):
        baselines = {}
        for cell, names in zip(results.cells, names_of_one_kind, strict=True):
            if wanted in names:
                baselines[cell] = names[wanted]
        if baselines:
            return baselines
    rows = list(dict.fromkeys(row_label(cell, results) for cell in results.cells))
    listed = ", ".join(rows[:_MOST_ROWS_LISTED])
    setting = f"report.baseline={results.report.baseline}"
    raise ConfigError(f"{setting} names no row. Use one of: {listed}. Or write report.baseline=null.")


def _normalized(name: str) -> str:
    """Returns the name without case and spaces, which do not count."""
    return "".join(name.casefold().split())


def _names_of(cell: Cell, results: Results) -> list[dict[str, _FixedKeys]]:
    """Returns the names that fit a cell, a dict for each kind of name and the most exact kind first."""
    fixed = cell.fixed
    cell_traits = traits(fixed, results)
    row_traits = [key for key in cell_traits if key != results.column]

    # Such as "gcn" and "model=gcn".
    by_method_key: dict[str, _FixedKeys] = {}
    for key in _METHOD_KEYS:
        if key in fixed:
            by_method_key[f"{fixed[key]}"] = (key, "method")
            by_method_key[f"{key}={fixed[key]}"] = (key, "method")
    if isinstance(fixed.get("method"), str) and "model" not in results.overridden and fixed["method"] != fixed["model"]:
        del by_method_key[fixed["model"]]  # a report that says "against gcn" must not mean gcn_pairnorm

    # Such as "hidden=16", "model.hidden=16" and "16".
    by_trait: dict[str, _FixedKeys] = {}
    for key, text in cell_traits.items():
        _, _, value = text.partition("=")
        for name in (text, f"model.{text}", value):
            by_trait[name] = (key,)

    kinds: list[dict[str, _FixedKeys]] = [
        {label(fixed, results): (*_METHOD_KEYS, *cell_traits)},
        {row_label(cell, results): (*_METHOD_KEYS, *row_traits)},
        {method_name(fixed, results): _METHOD_KEYS},
        by_method_key,
        by_trait,
    ]
    return [{_normalized(name): keys for name, keys in names.items()} for names in kinds]


def _pair_with_baselines(results: Results, baselines: dict[Cell, _FixedKeys]) -> References:
    """Gives each other cell its baseline. Of several, that is the one which is otherwise like it."""
    named_keys = {key for keys in baselines.values() for key in keys}

    def contest(cell: Cell) -> object:
        """Returns what two cells must share to be compared."""
        column = None if results.column in named_keys else comparable(cell.fixed[results.column])
        return panel_of(cell), cell.task, column

    def unnamed_settings(cell: Cell) -> set[str]:
        settings = {key: f"{key}={cell.fixed.get(key)}" for key in _METHOD_KEYS} | traits(cell.fixed, results)
        return {text for key, text in settings.items() if key not in named_keys}

    baselines_by_contest: dict[object, list[Cell]] = {}
    for baseline in baselines:
        baselines_by_contest.setdefault(contest(baseline), []).append(baseline)

    references: References = {}
    for cell in results.cells:
        if cell in baselines:
            continue
        fitting = baselines_by_contest.get(contest(cell), [])
        if len(fitting) > 1:
            fitting = [baseline for baseline in fitting if unnamed_settings(baseline) <= unnamed_settings(cell)]
            # A null has no part in a label, so a baseline that has one fits the rows with a value too.
            most = max((len(unnamed_settings(baseline)) for baseline in fitting), default=0)
            fitting = [baseline for baseline in fitting if len(unnamed_settings(baseline)) == most]
        if len(fitting) == 1:
            references[cell] = fitting[0]
    return references
