"""Works out which settings tell the trials of one or more run folders apart, and so need a column."""

import json
from collections.abc import Sequence
from typing import Any

import pandas as pd

from ...plan import ADDED, GROUPS, within
from ...plan.task import SPLIT_SEED, may_be_chosen
from ..store.manifest import Manifest, PlannedJob

# results.csv always has these columns.
STANDARD = ["dataset", "split", "model", "norm", "scale", "depth", "missing_rate", "adjacency", "select_by"]
COLUMN_OF = {"norm.scale": "scale", "dataset.split": "split"}
KEY_OF = {column: key for key, column in COLUMN_OF.items()}

_CODE_KEYS = ("plug_in.source", "numerics")
_OWN_TO_EACH_TRIAL = ("depth", "norm.scale", "seed", "dataset.folds")
_SHOWN_BY_THE_FINGERPRINT = (
    "dataset.edges",
    "dataset.nodes",
    "dataset.path",
    "dataset.root",
    "dataset.split",
    "dataset.url",
    SPLIT_SEED,
)
_WITHOUT_EFFECT_ON_A_TRIAL = (
    "data_root",
    "dataset.metrics",
    "device",
    "diagnose",
    "dry_run",
    "ensemble",
    "explain",
    "logger",
    "measure",
    "memory_gb",
    "model.ignores",
    "norm.ignores",
    "norm.in_sgc",
    "portfolios",
    "predict",
    "refit",
    "report",
    "save",
    "select_over",
    "store",
    "threads",
)
_ADDED_BY_DESCRIBE_JOBS = ("run", "data", "fingerprint")
_INCIDENTAL = (*_OWN_TO_EACH_TRIAL, *_SHOWN_BY_THE_FINGERPRINT, *_WITHOUT_EFFECT_ON_A_TRIAL, *_ADDED_BY_DESCRIBE_JOBS)


def decides_results(key: str) -> bool:
    """Says whether two jobs that differ in this key have different results that nothing else tells apart."""
    return not within(key, _INCIDENTAL)


def comparable(value: Any) -> str:
    """Returns a text that is equal for equal settings, such as 0 and 0.0, or two missing values."""
    if pd.isna(value):
        return ""
    return repr(float(value) if type(value) is int else value)


def describe_jobs(manifests: Sequence[Manifest]) -> pd.DataFrame:
    """Returns a row of settings for each job. Split seeds that drew the same split become the smallest of them."""
    jobs = [(run, job) for run, manifest in enumerate(manifests) for job in manifest.jobs]
    sources = {job.data.fingerprint: job.data.source for _, job in jobs if job.data.source}
    rows = [_settings_of(job) | {"run": run, "data": sources.get(job.data.fingerprint)} for run, job in jobs]
    names = list(dict.fromkeys(key for row in rows for key in row))
    frame = pd.DataFrame([[row.get(key) for key in names] for row in rows], columns=names, dtype=object)
    frame[SPLIT_SEED] = frame.groupby("fingerprint")[SPLIT_SEED].transform("min")
    return frame


def _settings_of(job: PlannedJob) -> dict[str, Any]:
    """Returns the job's settings, with those that an earlier release lacked, and with lists as text."""
    settings: dict[str, Any] = {"numerics": ""}
    for key, value in (ADDED | job.settings).items():
        settings[key] = json.dumps(value) if isinstance(value, list) else value
    settings["missing_rate"] = float(settings["missing_rate"])
    settings["split"] = job.data.split
    settings["fingerprint"] = job.data.fingerprint
    return settings


def extra_columns(manifests: Sequence[Manifest], jobs: pd.DataFrame, thorough: bool = False) -> list[str]:
    """Returns the settings that need a column beside the standard ones.

    They are the swept keys, and whatever differs between joined folders. A key that varies within a folder without
    being swept follows from the swept ones, through an interpolation. It gets a column only if `thorough` is set.
    """
    extra = _swept_columns(manifests, jobs)
    if len(manifests) == 1 and not thorough:
        return extra
    if "method" not in extra and _methods_differ_between_runs(manifests):
        extra.append("method")  # even if another column tells the methods apart, only this one has their names
    # Searched values differ from job to job, so they would seem to explain any difference between two searches.
    searched = [key for manifest in manifests for key in manifest.searched]
    for key in sorted(jobs, key=lambda key: "." in key):  # a group's name comes first, and then stands for its keys
        if key in STANDARD or key in extra or not decides_results(key):
            continue
        if key in ("method", "impute"):
            among = [column for column in (*STANDARD, *extra) if not within(column, searched)]
        else:
            among = _explaining_names(key)
        if _varies(jobs, key, among) and (thorough or not _varies(jobs, key, ["run", *among])):
            extra.append(key)
    if _data_differs(jobs, extra):
        extra.append("data")
    return extra


def _methods_differ_between_runs(manifests: Sequence[Manifest]) -> bool:
    methods_of_runs = {frozenset(job.settings.get("method") for job in manifest.jobs) for manifest in manifests}
    return len(methods_of_runs) > 1


def _swept_columns(manifests: Sequence[Manifest], jobs: pd.DataFrame) -> list[str]:
    """Returns the swept keys, those keys below them that vary, and the keys that have a grid."""
    keys: list[str] = []
    for swept in dict.fromkeys(key for manifest in manifests for key in manifest.swept):
        if swept in jobs:
            keys.append(swept)
        below = [key for key in jobs if key.startswith(f"{swept}.") and decides_results(key)]
        keys += [key for key in below if _varies(jobs, key, _explaining_names(key))]
    keys += [key for manifest in manifests for key in manifest.grids]
    shown_anyway = (*STANDARD, "seed", "dataset.folds")
    return [key for key in dict.fromkeys(keys) if COLUMN_OF.get(key, key) not in shown_anyway]


def _data_differs(jobs: pd.DataFrame, extra: Sequence[str]) -> bool:
    """Shortens the column `data` to a label, and says whether it varies in a way that no other column explains."""
    explaining = ["dataset", "split", *(key for key in extra if within(key, ["dataset"]) and key != SPLIT_SEED)]
    if jobs.data.isna().any():  # format 1 knows the data only by a fingerprint that changes with the split
        explaining += [SPLIT_SEED, "dataset.fractions"]
    jobs["data"] = jobs.data.where(jobs.data.notna(), jobs.fingerprint).str[:8]
    return _varies(jobs, "data", explaining)


def _explaining_names(key: str) -> list[str]:
    """Returns the groups whose option may bring its own value of this key, as a model brings its learning rate."""
    if key in _CODE_KEYS:
        return ["method", *GROUPS]
    names = ["dataset", key.partition(".")[0]]
    if may_be_chosen(key):
        names += ["model", "method"]
    return names


def _varies(jobs: pd.DataFrame, key: str, among: Sequence[str]) -> bool:
    """Says whether the key differs between two jobs that agree in all the columns `among`."""
    columns = [column for column in dict.fromkeys(among) if column in jobs and column not in (key, "depth")]
    values = jobs[[*columns, key]].map(comparable).drop_duplicates()
    return bool(values.duplicated(columns).any())


def chosen_columns(manifests: Sequence[Manifest], settings: Sequence[str]) -> list[str]:
    """Returns the settings that validation chooses.

    They are the first folder's `select_over`, and every key that any folder searched or had a grid for.
    """
    searched = [key for manifest in manifests for key in manifest.searched]
    grids = [key for manifest in manifests for key in manifest.grids]
    wanted = [COLUMN_OF.get(key, key) for key in (*manifests[0].select_over, *searched, *grids) if may_be_chosen(key)]
    if "method" in wanted:
        wanted += ["model", "norm", "impute"]
    whole_sections = [key for key in wanted if key not in settings or key in searched]
    return [column for column in settings if column in wanted or within(column, whole_sections)]
