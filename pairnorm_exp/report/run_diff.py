"""Says in which settings, versions and scores two runs differ."""

from collections.abc import Mapping
from pathlib import Path

from ..plan import key_of
from ..study.past_runs import trial_settings
from ..study.select.results import Results, read_results
from . import arrange_as_recorded
from .naming import label, missing_phrase, panel_of
from .render import terminal
from .tables import Entry, Table

_ABSENT = "–"
_MOST_VALUES = 6  # that are shown of one key
_NOT_SHOWN = (".ignores", "dataset.url")  # they decide nothing

_Facts = Mapping[str, list[str]]  # the values of each thing that is compared


def differences_between(first: Path, second: Path) -> str:
    """Returns a table each for the settings, the versions and the scores that differ."""
    runs = [arrange_as_recorded(read_results([folder]))[0] for folder in (first, second)]
    tables = []
    same = []
    for kind, facts_of in (("settings", _settings), ("versions", _versions), ("scores", _scores)):
        rows = _differing_rows(*map(facts_of, runs))
        if rows:
            tables.append(Table(kind.capitalize(), ["", "A", "B"], rows))
        else:
            same.append(f"The {kind} are the same.")
    return f"A: {first}\nB: {second}\n\n{terminal(tables, same)}"


def _differing_rows(first: _Facts, second: _Facts) -> list[list[Entry]]:
    rows = []
    for name in {**first, **second}:
        ours, theirs = first.get(name, []), second.get(name, [])
        if set(ours or ["null"]) != set(theirs or ["null"]):
            rows.append([Entry(name), Entry(_values_text(ours)), Entry(_values_text(theirs))])
    return rows


def _values_text(values: list[str]) -> str:
    if len(values) > _MOST_VALUES:
        return f"{','.join(values[:3])},…,{values[-1]} ({len(values)} values)"
    return ",".join(values) or _ABSENT


def _settings(results: Results) -> _Facts:
    values: dict[str, dict[str, None]] = {}
    for job in results.manifests[0].jobs:
        drawn = set(map(key_of, job.chosen)) - {"depth"} if job.candidate else set()
        values.setdefault("drawn by tune", {}).update(dict.fromkeys(sorted(drawn)))
        for trial in job.trials:
            for key, value in (trial_settings(job, trial) | {"data's fingerprint": job.data.fingerprint[:8]}).items():
                if value != "" and not key.endswith(_NOT_SHOWN) and key not in drawn:
                    values.setdefault(key, {})[_as_typed(value)] = None
    return {key: list(texts) for key, texts in values.items()}


def _as_typed(value: object) -> str:
    if value is None:
        return "null"
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def _versions(results: Results) -> _Facts:
    manifest = results.manifests[0]
    return {name: [version] for name, version in (manifest.versions | {"machine": manifest.machine}).items()}


def _scores(results: Results) -> _Facts:
    scores = {}
    for cell in results.cells:
        for part in ("val", "test") if cell.choices else ():
            column = f"{part}_{cell.headline.name}"
            name = f"{label(cell.fixed, results)}, {panel_of(cell)}, {missing_phrase(cell)}: {column}"
            scores[name] = [f"{cell.chosen[column].mean():.4f}"]
    return scores
