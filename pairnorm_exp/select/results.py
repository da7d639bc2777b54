"""Run folders → one frame of trials, and its cells."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from ..errors import ConfigError
from ..plan import key_of
from ..plan.config import ReportConfig
from ..plan.job import SPLIT_SEED, defines_task
from ..plan.metrics import METRICS, criterion
from ..plan.records import CURVES, MEASURES, PARTS, SCORES, Diagnosis, Record
from ..plan.trial import ENSEMBLE
from ..store.manifest import Manifest, read_manifest
from ..store.runfolder import Records
from .cells import REPEATS, Cell, groups, select
from .columns import COLUMN_OF, STANDARD, chosen_columns, comparable, decides_results, describe_jobs, extra_columns

_ACCURACIES = [f"{part}_acc" for part in PARTS]
_PROBLEM = ("impute", "missing_pattern", "dataset.largest_component")  # what a published figure also depends on


@dataclass(frozen=True)
class Results:
    manifests: list[Manifest]
    frame: pd.DataFrame  # every column, shown or not
    extra: list[str]  # the settings that results.csv has beside the standard ones
    over: list[str]  # the settings that validation chooses
    cells: list[Cell]
    damaged: int  # lines of the journals
    report: ReportConfig
    column: str = "missing_rate"  # the setting that the main table has a column for each value of

    def arranged(self, report: ReportConfig) -> "Results":
        """As this layout shows them. Validation does not choose the setting that has the columns."""
        column = COLUMN_OF.get(key := report.columns or "missing_rate", key)
        if column not in self.settings:
            keys = {name: key for key, name in COLUMN_OF.items()}
            varied = [keys.get(one, one) for one in self.settings if self.frame[one].map(comparable).nunique() > 1]
            cause = "is averaged over" if key in REPEATS else "is not a swept key"
            raise ConfigError(f"report.columns={key} {cause}. Use one of: {', '.join(varied or ['missing_rate'])}.")
        over = [one for one in self.over if one != column]
        cells = self.cells if over == self.over else select(self.frame, self.settings, over)
        return replace(self, over=over, cells=cells, report=report, column=column)

    @property
    def settings(self) -> list[str]:
        """The columns that tell candidates apart."""
        return _settings(self.extra)

    @property
    def title(self) -> str | None:
        return self.report.title

    @property
    def is_leaderboard(self) -> bool:
        return self.report.layout == "leaderboard"

    @property
    def predicts(self) -> bool:
        return self.manifests[0].jobs[0].settings["predict"]

    @property
    def has_ensembles(self) -> bool:
        return any(job.settings["model"] == ENSEMBLE for manifest in self.manifests for job in manifest.jobs)

    @cached_property
    def swept(self) -> set[str]:
        return {key for manifest in self.manifests for key in manifest.swept}

    @cached_property
    def overridden(self) -> set[str]:
        """The keys and groups that were set beside a method, and so replace its own."""
        jobs = [job for manifest in self.manifests for job in manifest.jobs if job.settings.get("method")]
        keys = {key_of(line) for job in jobs for line in job.overrides}
        return {key.partition(".")[0] if key.endswith("._target_") else key for key in keys}

    @cached_property
    def searched(self) -> set[str]:
        return {key for manifest in self.manifests for key in manifest.searched}

    @cached_property
    def grids(self) -> set[str]:
        return {key for manifest in self.manifests for key in manifest.grids}

    @cached_property
    def telling(self) -> set[str]:
        """The settings that vary among the trials of one model, and so belong in a label."""
        alike = groups(self.frame, [key for key in ("dataset", "model", "method") if key in self.settings])
        by_norm = [group for one in alike for group in groups(one, ["norm"])]
        tasks = groups(self.frame, ["dataset"])
        return {
            key
            for key in self.settings
            for group in (by_norm if key.startswith(("norm.", "scale")) else tasks if defines_task(key) else alike)
            if group[key].map(comparable).nunique() > 1
        }

    @cached_property
    def tuned(self) -> list[str]:
        """The chosen settings whose values a table has to spell out. It shows the depth anyway."""
        searched = self.searched
        varied = [key for key in self.over if key in searched or self.frame[key].map(comparable).nunique() > 1]
        return [key for key in varied if key != "depth" and (key != "scale" or "norm.scale" in searched)]

    @cached_property
    def scores(self) -> list[str]:
        """The result columns to show beside the accuracies."""
        settings = [job.settings for manifest in self.manifests for job in manifest.jobs]
        named = {name for one in settings for name in pd.Series(one["dataset.metrics"])}
        named |= {criterion(one["select_by"]).name for one in settings}
        measured = any(one["measure"] for one in settings)
        scores = [f"{part}_{name}" for name in METRICS if name in named - {"acc", "loss"} for part in PARTS[1:]]
        losses = [f"{part}_loss" for part in PARTS] if measured or "loss" in named else []
        return scores + losses + list(MEASURES) * measured

    @property
    def trials(self) -> pd.DataFrame:
        """results.csv"""
        results = ["seed", "status", "best_epoch", *_ACCURACIES]
        return self.frame[[*STANDARD, *results, *self._further_keys, *self.scores]].copy()

    @property
    def _further_keys(self) -> list[str]:
        shown = [SPLIT_SEED] * (self.frame[SPLIT_SEED].nunique() > 1) + ["fold"] * bool(self.frame.fold.any())
        return list(dict.fromkeys([*self.extra, *shown]))

    @property
    def is_diagnosed(self) -> bool:
        return bool(self.frame.diagnosis.notna().any())

    @property
    def history(self) -> pd.DataFrame:
        """history.csv"""
        return self._beside_keys(["epoch", *CURVES], lambda one, _: ([e, *v] for e, v in enumerate(one.history, 1)))

    @property
    def layers(self) -> pd.DataFrame:
        """layers.csv"""
        values = ["grad_norm", *MEASURES]

        def rows(diagnosis: Diagnosis, best_epoch: int) -> Iterable[list[Any]]:
            for one in diagnosis.layers:
                yield [one.stage, best_epoch * (one.stage == "best"), one.layer, *map(one.values.get, values)]

        return self._beside_keys(["stage", "epoch", "layer", *values], rows).astype(dict.fromkeys(values, float))

    def _beside_keys(self, columns: list[str], rows: Callable[[Diagnosis, int], Iterable[list[Any]]]) -> pd.DataFrame:
        diagnosed = self.frame[self.frame.diagnosis.notna()]
        found = [
            [trial, *row]
            for trial, diagnosis, best in zip(diagnosed.index, diagnosed.diagnosis, diagnosed.best_epoch, strict=True)
            for row in rows(diagnosis, best)
        ]
        table = pd.DataFrame(found, columns=["trial", *columns])
        keys = self.frame.loc[table.pop("trial"), [*STANDARD, "seed", *self._further_keys]]
        return keys.reset_index(drop=True).join(table)

    def chosen_settings(self, cell: Cell) -> dict[str, Any]:
        """All that decided the results of a cell's chosen model."""
        first = cell.chosen.iloc[0]
        settings = [job for manifest in self.manifests for job in manifest.jobs][first.job].settings
        own = {"depth": first.depth, "norm.scale": first.scale}
        return own | {key: value for key, value in sorted(settings.items()) if decides_results(key)}

    @property
    def summary(self) -> pd.DataFrame:
        """summary.csv"""
        rows = []
        for cell in self.cells:
            chosen = cell.chosen
            row = cell.fixed | (chosen.iloc[0][self.over].to_dict() if len(chosen) else {})
            row |= {"seeds": chosen.seed.nunique(), "trials": len(cell.trials) - cell.gaps} | cell.accuracies
            row |= {name: chosen[name].mean() for name in self.scores if not name.endswith("_se")}
            rows.append(row | {"gaps": cell.gaps, "splits": len(cell.splits)})
        table = pd.DataFrame(rows)
        table = table if table.splits.max() > 1 else table.drop(columns="splits")
        columns = [*self.settings, *(column for column in table if column not in self.settings)]
        return table.reindex(columns=columns).astype({"depth": "Int64"})


def _settings(extra: list[str]) -> list[str]:
    return [*STANDARD, *(key for key in extra if key != SPLIT_SEED)]


def read_results(folders: Sequence[Path]) -> Results:
    manifests = [read_manifest(folder) for folder in folders]
    journals = [Records(folder, manifest.format) for folder, manifest in zip(folders, manifests, strict=True)]
    return results_of(manifests, journals, sum(records.damaged for records in journals))


def results_of(manifests: list[Manifest], journals: Sequence[Mapping[str, Record]], damaged: int = 0) -> Results:
    trials, jobs = _trials(manifests, journals), describe_jobs(manifests)
    for effort in range(3):  # trials with different keys never share a row; at worst, their folder tells them apart
        extra = extra_columns(manifests, jobs, thorough=effort > 0) + (["run"] if effort > 1 else [])
        shared = [key for key in (*STANDARD, *extra, SPLIT_SEED, *_PROBLEM) if key not in trials]
        frame = trials.join(jobs[list(dict.fromkeys(shared))].infer_objects(), on="job")
        places = frame[_settings(extra) + REPEATS].map(comparable)
        if places.duplicated().equals(places.assign(key=frame.key).duplicated()):
            break
    # A trial planned twice counts once, finished if either is.
    order = frame.status.ne("ok").sort_values(kind="stable").index
    frame = frame[~places.loc[order].duplicated().sort_index()].reset_index(drop=True)
    over = chosen_columns(manifests, _settings(extra))
    cells = select(frame, _settings(extra), over)
    return Results(manifests, frame, extra, over, cells, damaged, manifests[0].report)


def _trials(manifests: Sequence[Manifest], journals: Sequence[Mapping[str, Record]]) -> pd.DataFrame:
    rows: list[dict[str, Any]] = []
    jobs = [(job, records) for manifest, records in zip(manifests, journals, strict=True) for job in manifest.jobs]
    for number, (job, records) in enumerate(jobs):
        shared = {"job": number, "own_missing": job.data.without_features / max(job.data.nodes, 1)}
        for trial in job.trials:
            record, guess = records.get(trial.key), dict(enumerate(job.data.guess)).get(trial.fold, {})
            row = shared | vars(trial) | {"status": record.status if record else "unfinished"}
            row |= record.result.columns() if record and record.result else {}
            row["diagnosis"] = record.diagnosis if record else None
            # What cannot be guessed is undefined, though the first release stored a number for it.
            row |= {name: None for name, value in guess.items() if value is None}
            rows.append(row | {f"guess_{name}": guess.get(f"test_{name}") for name in METRICS})
    numbers = ["scale", "seconds", *SCORES, *MEASURES, *(f"guess_{name}" for name in METRICS)]
    frame = pd.DataFrame(rows)
    frame = frame.reindex(columns=list(dict.fromkeys([*frame, "best_epoch", "by_distance", *numbers])))
    return frame.astype({"best_epoch": "Int64"} | dict.fromkeys(numbers, float))
