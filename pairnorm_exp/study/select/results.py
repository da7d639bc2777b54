"""Reads run folders into one frame of trials, and selects its cells."""

import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from ...errors import ConfigError
from ...plan import key_of, within
from ...plan.checks import check_select_over
from ...plan.config import ReportConfig
from ...plan.metrics import Metric
from ...plan.records import LAYER_MEASURES, MEASURES, OPTIONAL_FACTS, PARTS, Record
from ...plan.task import SPLIT_SEED, Role, may_be_chosen, role_of
from ...plan.trial import ENSEMBLE
from ...wording import loosely
from ..store.manifest import ListedTrial, Manifest, PlannedJob, read_manifest
from ..store.runfolder import Records
from .cells import REPEATS, SPLITS, Cell, groups, select
from .columns import (
    COLUMN_OF,
    KEY_OF,
    STANDARD,
    chosen_columns,
    comparable,
    decides_results,
    describe_jobs,
    extra_columns,
)

_PROBLEM = ("impute", "missing_pattern", "dataset.largest_component")  # what a published figure also depends on
_NAMING_ROWS = ("columns", "baseline", "x", "y", "rows", "only")  # the keys of the report that one row may not fit
# For each group, the settings of which an option may bring its own value.
_SETTINGS_OF_OPTIONS = {
    "method": ("scale", "depth", "adjacency"),
    "model": ("norm", "scale", "depth", "adjacency"),
    "norm": ("scale",),
}


@dataclass(frozen=True)
class Results:
    """The trials of one or more run folders, and the tables that are made of them."""

    manifests: list[Manifest]
    frame: pd.DataFrame  # every column, shown or not
    extra: list[str]  # the settings that results.csv has beside the standard ones
    over: list[str]  # the settings that validation chooses
    cells: list[Cell]
    damaged: int  # lines of the journals
    report: ReportConfig
    unfiltered: pd.DataFrame  # the frame before `report.only` and `report.rows`
    column: str = "missing_rate"  # the setting that the main table has a column for each value of
    axis_columns: list[str] = field(default_factory=list)  # the settings that `report.x` and `report.y` name
    display_names: Mapping[str, str] = field(default_factory=dict)  # without them, all names are shown as typed

    def arranged(self, report: ReportConfig) -> "Results":
        """Returns the results as this layout shows them. Validation does not choose the setting of the columns."""
        kept = self.only(report.only)
        key = report.columns or ("dataset" if kept.has_several_datasets else "missing_rate")
        column = self._column_of(key, named_by="report.columns")
        keys_on_axes = {"report.x": report.x, "report.y": report.y}
        on_axes = [self._column_of(key, named_by=name, must_vary=True) for name, key in keys_on_axes.items() if key]
        for name in (column, *on_axes):
            self._check_not_drawn(KEY_OF.get(name, name))
        if report.only and any(cell.winners and not cell.choices and not cell.gaps for cell in kept.cells):
            raise ConfigError(
                "With report.only, other candidates of tune win, and those have only their first seed. Add the filter "
                "to the run's own command and run that again, which trains just their other seeds."
            )
        return replace(kept.without_choosing([column]), report=report, column=column, axis_columns=on_axes)

    def _check_not_drawn(self, key: str) -> None:
        """Refuses a cell for each value of a key that `tune` drew, since only the winner has had all the seeds."""
        for job in self._jobs:
            if key in map(key_of, job.chosen) and any(trial.seeds_if_chosen > 1 for trial in job.trials):
                raise ConfigError(
                    f"The report cannot show each value of {key}, because tune draws it, and only the winner gets "
                    f"all the seeds. Run with one seed, or with report.columns={key} and a list of its values."
                )

    def only(self, values_by_key: Mapping[str, Sequence[str]]) -> "Results":
        """Returns the results of the trials that have one of these values for each key, or that lack the key."""
        if not values_by_key:
            return self
        is_kept = pd.Series(True, self.frame.index)
        for key, texts in values_by_key.items():
            is_kept &= self._has_one_of(key, texts)
        if not is_kept.any():
            raise ConfigError(f"report.only keeps no trial, since none has such a {' and '.join(values_by_key)}.")
        return self.narrowed_to(self.frame[is_kept])

    def _has_one_of(self, key: str, texts: Sequence[str]) -> pd.Series:
        if role_of(key) is Role.REPEAT or key in REPEATS:
            raise ConfigError(f"report.only.{key} would pick among seeds or splits, which are averaged. Leave it out.")
        column = self._column_of(key, named_by="report.only", separator=".")
        values = self.frame[column]
        unknown = [text for text in texts if loosely(text) not in set(values.map(loosely))]
        if unknown or not texts:
            known = ", ".join(map(str, values.dropna().unique()))
            raise ConfigError(f"report.only.{key} has {', '.join(unknown) or 'no value'}. The trials have: {known}.")
        lacks_key = values.isna()
        if column in self.extra:  # there, null may be a value of the key
            lacks_key &= ~self.frame.job.map(lambda number: key in self._jobs[number].settings)
        is_kept = values.map(loosely).isin(set(map(loosely, texts))) | lacks_key
        if may_be_chosen(key) and key not in ("model", "method", "split"):
            return is_kept & (self.frame.model != ENSEMBLE)  # it may be made of the trials that are now left out
        return is_kept

    def narrowed_to(self, frame: pd.DataFrame) -> "Results":
        """Returns the results of some rows of the frame, among which validation chooses anew."""
        return replace(self, frame=frame, cells=select(frame, self.settings, self.over))

    def without_choosing(self, columns: Sequence[str]) -> "Results":
        """Returns the results with a cell for each value of these settings, so that validation does not choose them."""
        over = [name for name in self.over if name not in columns]
        return self if over == self.over else replace(self, over=over, cells=select(self.frame, self.settings, over))

    def _column_of(self, key: str, named_by: str, must_vary: bool = False, separator: str = "=") -> str:
        """Returns the column that has a config key's values, or raises a ConfigError that lists the swept keys.

        Args:
            named_by: The key of the report that names it, with `separator` between the two.
        """
        column = COLUMN_OF.get(key, key)
        if column in self.settings and (not must_vary or _varies(self.frame, column)):
            return column
        varied = [KEY_OF.get(name, name) for name in self.settings if _varies(self.frame, name)]
        cause = "is averaged over" if key in REPEATS else "is not a swept key"
        fix = f"Use one of: {', '.join(varied)}." if varied else "Sweep a key, as in 'depth=[2,4]', and name that."
        raise ConfigError(f"{named_by}{separator}{key} {cause}. {fix}")

    @property
    def has_several_datasets(self) -> bool:
        """Whether the trials differ in the dataset's name or, in joined folders, in the data behind one name."""
        return any(_varies(self.frame, key) for key in ("dataset", "data") if key in self.settings)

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
    def has_test_nodes(self) -> bool:
        """Whether any job has test nodes. An estimator's have none."""
        return any(job.data.test for job in self._jobs)

    @property
    def has_repeats(self) -> bool:
        """Whether there are several seeds or splits."""
        return any(_varies(self.frame, key) for key in REPEATS)

    @property
    def has_ensembles(self) -> bool:
        return any(job.is_ensemble for job in self._jobs)

    @cached_property
    def _jobs(self) -> list[PlannedJob]:
        return [job for manifest in self.manifests for job in manifest.jobs]

    @cached_property
    def method_names(self) -> set[str]:
        return {job.settings["method"] for job in self._jobs if job.settings.get("method")}

    @cached_property
    def known_keys(self) -> set[str]:
        """All the settings that any trial has, whether they vary or not."""
        return {"method", *self.settings, *(key for job in self._jobs for key in job.settings)}

    @cached_property
    def swept(self) -> set[str]:
        return {key for manifest in self.manifests for key in manifest.swept}

    @cached_property
    def overridden(self) -> set[str]:
        """The keys and groups that were set beside a method, and so replace its own."""
        jobs = [job for job in self._jobs if job.settings.get("method")]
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
        by_model = groups(self.frame, [key for key in ("dataset", "model", "method") if key in self.settings])
        by_norm = [group for trials in by_model for group in groups(trials, ["norm"])]
        by_dataset = groups(self.frame, ["dataset"])

        def alike_for(key: str) -> list[pd.DataFrame]:
            if key.startswith(("norm.", "scale")):
                return by_norm
            return by_model if may_be_chosen(key) else by_dataset

        return {key for key in self.settings if any(_varies(group, key) for group in alike_for(key))}

    @cached_property
    def tuned(self) -> list[str]:
        """The chosen settings whose values a table has to spell out. It shows the depth anyway."""
        varied = [key for key in self.over if key in self.searched or _varies(self.frame, key)]
        left_out = ["depth"] if "norm.scale" in self.searched | self.grids else ["depth", "scale"]
        return [key for key in varied if key not in left_out]

    @cached_property
    def metrics(self) -> dict[str, Metric]:
        """The built-in metrics and those of the users' own that any job has, by name."""
        return _metrics_of(self._jobs)

    @cached_property
    def main_metrics(self) -> list[str]:
        """The names of the metrics that are always shown: accuracy for classes, and R² for a regression."""
        return sorted({job.data.kind.main.name for job in self._jobs})

    @cached_property
    def scores(self) -> list[str]:
        """The columns of results to show beside those of the main metrics."""
        wanted = {name for job in self._jobs for name in pd.Series(job.settings["dataset.metrics"])}
        wanted |= {metric.name for job in self._jobs for metric in (job.metric, *job.own_metrics)}
        is_measured = any(job.settings["measure"] for job in self._jobs)
        further_metrics = [name for name in self.metrics if name in wanted and name not in (*self.main_metrics, "loss")]
        columns = [f"{part}_{name}" for name in further_metrics for part in ("val", "test")]
        if is_measured or "loss" in wanted:
            columns += [f"{part}_loss" for part in PARTS]
        if is_measured:
            columns += MEASURES
        return columns

    @property
    def trials(self) -> pd.DataFrame:
        """The rows of results.csv."""
        main_scores = [f"{part}_{name}" for name in self.main_metrics for part in PARTS]
        outcome = ["seed", "status", "best_epoch", *main_scores]
        divergence = ["diverged_at"] if self.unfiltered.diverged_at.notna().any() else []
        return self.unfiltered[[*STANDARD, *outcome, *self._further_keys, *self.scores, *divergence]].copy()

    @property
    def _further_keys(self) -> list[str]:
        keys = list(self.extra)
        if self.unfiltered[SPLIT_SEED].nunique() > 1 and SPLIT_SEED not in keys:
            keys.append(SPLIT_SEED)
        if self.unfiltered.fold.any():
            keys.append("fold")
        return keys

    @property
    def is_diagnosed(self) -> bool:
        return bool(self.frame.diagnosis.notna().any())

    @property
    def history(self) -> pd.DataFrame:
        """The rows of history.csv."""
        names = list(dict.fromkeys(name for job in self._jobs for name in job.data.kind.curve_names))

        def rows(trial: Any) -> Iterable[list[Any]]:
            for epoch, values in enumerate(trial.diagnosis.history, 1):
                by_name = dict(zip(trial.metric.kind.curve_names, values, strict=False))
                yield [epoch, *map(by_name.get, names)]

        return self._from_diagnoses(["epoch", *names], rows)

    @property
    def layers(self) -> pd.DataFrame:
        """The rows of layers.csv."""
        names = ["grad_norm", *LAYER_MEASURES]

        def rows(trial: Any) -> Iterable[list[Any]]:
            for layer in trial.diagnosis.layers:
                epoch = trial.best_epoch if layer.stage == "best" else 0
                yield [layer.stage, epoch, layer.layer, *map(layer.values.get, names), " ".join(layer.at_floor or [])]

        table = self._from_diagnoses(["stage", "epoch", "layer", *names, "at_floor"], rows)
        return table.astype(dict.fromkeys(names, float))

    @property
    def is_untrained(self) -> bool:
        """Whether no trial has any epochs, so that only its layers' measures mean anything."""
        return all(manifest.is_untrained for manifest in self.manifests)

    @property
    def decay(self) -> pd.DataFrame:
        """The rows of decay.csv."""
        from .decay import decay_factors

        return self._from_diagnoses(["measure", "factor"], lambda trial: decay_factors(trial.diagnosis).items())

    def _from_diagnoses(self, columns: list[str], rows: Callable[[Any], Iterable[Sequence[Any]]]) -> pd.DataFrame:
        """Returns the rows that each diagnosed trial gives, beside the settings of that trial."""
        diagnosed = self.frame[self.frame.diagnosis.notna()]
        records = []
        for trial in diagnosed[["diagnosis", "best_epoch", "metric"]].itertuples():
            records += [[trial.Index, *row] for row in rows(trial)]
        table = pd.DataFrame(records, columns=["trial", *columns])
        settings = self.frame.loc[table.pop("trial"), [*STANDARD, "seed", *self._further_keys]]
        return settings.reset_index(drop=True).join(table)

    def chosen_job(self, cell: Cell) -> PlannedJob:
        """Returns a job of a cell's most frequent choice."""
        return self._jobs[cell.usual_choice.job]

    def chosen_settings(self, cell: Cell) -> dict[str, Any]:
        """Returns all the settings that decided the results of a cell's most frequent choice."""
        trial = cell.usual_choice
        settings = self.chosen_job(cell).settings
        of_job = {key: value for key, value in sorted(settings.items()) if decides_results(key)}
        return {"depth": trial.depth, "norm.scale": trial.scale} | of_job

    @property
    def summary(self) -> pd.DataFrame:
        """The rows of summary.csv."""
        table = pd.DataFrame([self._summary_row(cell) for cell in self.cells])
        if table.splits.max() <= 1:
            table = table.drop(columns="splits")
        columns = [*self.settings, *(column for column in table if column not in self.settings)]
        return table.reindex(columns=columns).astype({"depth": "Int64"})

    def _summary_row(self, cell: Cell) -> dict[str, Any]:
        chosen = cell.chosen
        chosen_settings = cell.usual_choice[self.over].to_dict() if cell.choices else {}
        return {
            **cell.fixed,
            **chosen_settings,
            "seeds": chosen.seed.nunique(),
            "trials": len(cell.trials) - cell.gaps,
            "candidates": cell.candidates,
            **cell.main_scores,
            **{name: chosen[name].mean() for name in self._averaged_scores},
            "gaps": cell.gaps,
            "splits": len(cell.splits),
        }

    @property
    def _averaged_scores(self) -> list[str]:
        return [name for name in self.scores if not name.endswith("_se")]

    @property
    def choices(self) -> pd.DataFrame:
        """The rows of choices.csv."""
        keys = [*self.settings, *SPLITS]
        main_scores = [f"{part}_{name}" for name in self.main_metrics for part in ("val", "test")]
        scores = [*main_scores, *self._averaged_scores]
        rows = []
        for cell in self.cells:
            for choice in cell.choices:
                rows.append([*choice.iloc[0][keys], len(choice), *choice[scores].mean(), self._command_for(choice)])
        return pd.DataFrame(rows, columns=[*keys, "seeds", *scores, "command"])

    def _command_for(self, choice: pd.DataFrame) -> str | None:
        """Returns the command that trains one split's choice again. An ensemble has none."""
        trial = choice.iloc[0]
        manifest, job = self._manifests_of_jobs[trial.job], self._jobs[trial.job]
        if job.is_ensemble:
            return None
        own = {
            "depth": trial.depth,
            "norm.scale": None if pd.isna(trial.scale) else trial.scale,
            "seed": f"[{','.join(map(str, choice.seed))}]",
            SPLIT_SEED: job.settings[SPLIT_SEED],
            "dataset.folds": trial.fold if job.data.folds > 1 else None,
            "tune": "null" if job.candidate else None,
        }
        own_lines = [f"{key}={value}" for key, value in own.items() if value is not None]
        if manifest.config_flags or "experiment" in map(key_of, job.overrides):  # their layout may need other rows
            own_lines += [f"report.{name}=null" for name in _NAMING_ROWS if getattr(manifest.report, name)]
        replaced = [*map(key_of, own_lines), "report", "select_over"]
        lines = {key_of(line): line for line in (*job.overrides, *job.chosen) if not within(key_of(line), replaced)}
        return shlex.join(["pairnorm", *manifest.config_flags, *lines.values(), *own_lines])

    @cached_property
    def _manifests_of_jobs(self) -> list[Manifest]:
        return [manifest for manifest in self.manifests for _ in manifest.jobs]


def _metrics_of(jobs: Iterable[PlannedJob]) -> dict[str, Metric]:
    return {name: metric for job in jobs for name, metric in job.metrics.items()}


def _settings(extra: list[str]) -> list[str]:
    return [*STANDARD, *(key for key in extra if key != SPLIT_SEED)]


def _varies(trials: pd.DataFrame, column: str) -> bool:
    return trials[column].map(comparable).nunique() > 1


def read_results(folders: Sequence[Path], select_over: Sequence[str] | None = None) -> Results:
    """Reads run folders, and joins their trials. `select_over`, if given, takes the place of the first folder's."""
    manifests = [read_manifest(folder) for folder in folders]
    if select_over is not None:
        check_select_over(select_over, {key for one in manifests for job in one.jobs for key in job.settings})
        manifests[0].select_over = list(select_over)
    journals = [Records(folder, manifest.format) for folder, manifest in zip(folders, manifests, strict=True)]
    return results_of(manifests, journals, damaged=sum(records.damaged for records in journals))


def results_of(manifests: list[Manifest], journals: Sequence[Mapping[str, Record]], damaged: int = 0) -> Results:
    """Joins the planned trials of some runs with the records of each run, and selects the cells."""
    trials = _trial_rows(manifests, journals)
    jobs = describe_jobs(manifests)
    # Trials with different keys never share a row. So columns are added until they tell all such trials apart.
    for extra in _ever_more_columns(manifests, jobs):
        of_jobs = [key for key in dict.fromkeys([*STANDARD, *extra, SPLIT_SEED, *_PROBLEM]) if key not in trials]
        frame = trials.join(jobs[of_jobs].infer_objects(), on="job")
        places = frame[_settings(extra) + REPEATS].map(comparable)
        if places.duplicated().equals(places.assign(key=frame.key).duplicated()):
            break
    # A trial that was planned twice counts once, and as finished if either is.
    finished_first = frame.status.ne("ok").sort_values(kind="stable").index
    frame = frame[~places.loc[finished_first].duplicated().sort_index()].reset_index(drop=True)
    wanted = chosen_columns(manifests, _settings(extra))
    brought = _brought_by_options(frame, wanted)
    over = [column for column in _settings(extra) if column in wanted or column in brought]
    return Results(
        manifests=manifests,
        frame=frame,
        unfiltered=frame,
        extra=extra,
        over=over,
        cells=select(frame, _settings(extra), over),
        damaged=damaged,
        report=report_of(manifests),
    )


def report_of(manifests: Sequence[Manifest]) -> ReportConfig:
    """Returns the layout of some joined runs: that of the first, with the baseline of the first that names one."""
    baselines = [manifest.report.baseline for manifest in manifests if manifest.report.baseline]
    return replace(manifests[0].report, baseline=baselines[0] if baselines else None)


def _brought_by_options(trials: pd.DataFrame, chosen: Sequence[str]) -> set[str]:
    """Returns the settings that differ only because the chosen models or norms do, and so are chosen with them."""
    brought = set()
    for group, settings in _SETTINGS_OF_OPTIONS.items():
        if group in chosen:
            by_option = groups(trials, ["dataset", group])
            differing = [key for key in settings if _varies(trials, key)]
            brought |= {key for key in differing if not any(_varies(option, key) for option in by_option)}
    return brought


def _ever_more_columns(manifests: Sequence[Manifest], jobs: pd.DataFrame) -> Iterator[list[str]]:
    """Yields the usual extra columns, then all that vary, and at last those and the run folder's number."""
    yield extra_columns(manifests, jobs)
    all_that_vary = extra_columns(manifests, jobs, thorough=True)
    yield all_that_vary
    yield [*all_that_vary, "run"]


def _trial_rows(manifests: Sequence[Manifest], journals: Sequence[Mapping[str, Record]]) -> pd.DataFrame:
    """Returns a row for each planned trial, with its job's number and its outcome."""
    jobs = [(job, records) for manifest, records in zip(manifests, journals, strict=True) for job in manifest.jobs]
    rows = [
        {"job": number, **_trial_row(job, trial, records.get(trial.key))}
        for number, (job, records) in enumerate(jobs)
        for trial in job.trials
    ]
    scores = [f"{part}_{name}" for name in _metrics_of(job for job, _ in jobs) for part in (*PARTS, "guess")]
    numbers = ["scale", "seconds", *scores, *MEASURES]
    frame = pd.DataFrame(rows)
    integers_with_gaps = ["best_epoch", *OPTIONAL_FACTS]
    if frame.depth.isna().any():  # only an ensemble lacks one. Without any, `run` returns plain integers
        integers_with_gaps.append("depth")
    frame = frame.reindex(columns=list(dict.fromkeys([*frame, "by_distance", *integers_with_gaps, *numbers])))
    return frame.astype(dict.fromkeys(integers_with_gaps, "Int64") | dict.fromkeys(numbers, float))


def _trial_row(job: PlannedJob, trial: ListedTrial, record: Record | None) -> dict[str, Any]:
    row = {"own_missing": job.data.without_features / max(job.data.nodes, 1), "metric": job.metric, **vars(trial)}
    row["status"] = record.status if record else "unfinished"
    row["candidate"] = job.candidate
    if record and record.has_diverged and trial.seeds_if_chosen:
        row["status"] = "diverged"
    if record and record.result:
        row |= record.result.columns()
    row["diagnosis"] = record.diagnosis if record else None
    guess = job.data.guess[trial.fold] if trial.fold < len(job.data.guess) else {}  # format 1 has none
    # A score that cannot be guessed is undefined, though the first release stored a number for it.
    row |= {name: None for name, value in guess.items() if value is None}
    return row | {f"guess_{name}": guess.get(f"test_{name}") for name in job.metrics}
