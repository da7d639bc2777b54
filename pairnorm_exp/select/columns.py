"""Which settings tell the trials of one or more run folders apart."""

import json
from collections.abc import Sequence
from typing import Any

import pandas as pd

from ..plan import ADDED, GROUPS
from ..plan.job import SPLIT_SEED, defines_task, within
from ..store.manifest import Manifest, PlannedJob

STANDARD = ["dataset", "split", "model", "norm", "scale", "depth", "missing_rate", "adjacency", "select_by"]
COLUMN_OF = {"norm.scale": "scale", "dataset.split": "split"}
_CODE = ("plug_in.source", "numerics")
# Keys that a trial has for itself, that decide no result, or whose effect the data's fingerprint shows.
_INCIDENTAL = (
    *("depth", "norm.scale", "seed", "select_over", "device", "threads", "memory_gb", "data_root", "store", "measure"),
    *(
        "ensemble",
        "portfolios",
        "diagnose",
        "dataset.folds",
        "norm.in_sgc",
        "predict",
        "save",
        "model.ignores",
        "norm.ignores",
        "dry_run",
        "report",
        "dataset.url",
        "dataset.metrics",
        "dataset.nodes",
        "dataset.edges",
    ),
    *("dataset.path", "dataset.root", "dataset.split", SPLIT_SEED, "run", "data", "fingerprint"),
)


def decides_results(key: str) -> bool:
    return not within(key, _INCIDENTAL)


def describe_jobs(manifests: Sequence[Manifest]) -> pd.DataFrame:
    """A row of settings per job. Split seeds that drew the same split become the smallest of them."""
    jobs = [(run, job) for run, manifest in enumerate(manifests) for job in manifest.jobs]
    sources = {job.data.fingerprint: job.data.source for _, job in jobs if job.data.source}
    rows = [_describe(job) | {"run": run, "data": sources.get(job.data.fingerprint)} for run, job in jobs]
    names = list(dict.fromkeys(key for row in rows for key in row))
    frame = pd.DataFrame([[row.get(key) for key in names] for row in rows], columns=names, dtype=object)
    frame[SPLIT_SEED] = frame.groupby("fingerprint")[SPLIT_SEED].transform("min")
    return frame


def _describe(job: PlannedJob) -> dict[str, Any]:
    plain = {key: json.dumps(value) if isinstance(value, list) else value for key, value in job.settings.items()}
    data = {"split": job.data.split, "fingerprint": job.data.fingerprint}
    return {"numerics": ""} | ADDED | plain | {"missing_rate": float(plain["missing_rate"])} | data


def extra_columns(manifests: Sequence[Manifest], jobs: pd.DataFrame, thorough: bool = False) -> list[str]:
    """The swept keys, and whatever differs between joined folders.

    A key that varies within a folder without being swept follows from the swept ones, through an interpolation.
    It gets a column only if `thorough`.
    """
    extra: list[str] = []
    for swept in dict.fromkeys(key for manifest in manifests for key in manifest.swept):
        below = [key for key in jobs if key.startswith(f"{swept}.") and decides_results(key)]
        extra += [swept] * (swept in jobs) + [key for key in below if _varies(jobs, key, _alike(key))]
    extra += [key for manifest in manifests for key in manifest.grids]
    extra = [key for key in dict.fromkeys(extra) if COLUMN_OF.get(key, key) not in (*STANDARD, "seed", "dataset.folds")]
    if len(manifests) == 1 and not thorough:
        return extra
    for key in sorted(jobs, key=lambda key: "." in key):  # a group's name stands for its keys
        if key not in (*STANDARD, *extra) and decides_results(key):
            alike = [*STANDARD, *extra] if key in ("method", "impute") else _alike(key)
            if _varies(jobs, key, alike) and (thorough or not _varies(jobs, key, ["run", *alike])):
                extra.append(key)
    # Format 1 knows the data only by a fingerprint that changes with the split seed.
    unknown = [SPLIT_SEED, "dataset.fractions"] if jobs.data.isna().any() else []
    jobs["data"] = jobs.data.where(jobs.data.notna(), jobs.fingerprint).str[:8]
    read_as = [key for key in extra if within(key, ["dataset"]) and key != SPLIT_SEED]
    return extra + ["data"] * _varies(jobs, "data", ["dataset", "split", *read_as, *unknown])


def _alike(key: str) -> list[str]:
    """The names within which a key has to vary to be news: a model brings its own learning rate, say."""
    if key in _CODE:
        return ["method", *GROUPS]
    return ["dataset", key.partition(".")[0], *([] if defines_task(key) else ["model", "method"])]


def _varies(jobs: pd.DataFrame, key: str, alike: Sequence[str]) -> bool:
    columns = [column for column in dict.fromkeys(alike) if column in jobs and column not in (key, "depth")]
    values = jobs[[*columns, key]].map(comparable).drop_duplicates()
    return bool(values.duplicated(columns).any())


def comparable(value: Any) -> str:
    """Equal for equal settings: 0 and 0.0, or two missing values."""
    return "" if pd.isna(value) else repr(float(value) if type(value) is int else value)


def chosen_columns(manifests: Sequence[Manifest], settings: Sequence[str]) -> list[str]:
    """The first folder's `select_over`, and every key that any folder searched or had a grid for."""
    keys = [*manifests[0].select_over, *(key for manifest in manifests for key in manifest.searched + manifest.grids)]
    wanted = [COLUMN_OF.get(key, key) for key in keys if not defines_task(key)]
    wanted += ["model", "norm", "impute"] if "method" in wanted else []
    swept = {key for manifest in manifests for key in manifest.swept}
    wanted += ["adjacency"] if "model" in wanted and "adjacency" not in swept else []
    sections = [key for key in wanted if key not in settings or key in {k for m in manifests for k in m.searched}]
    return [column for column in settings if column in wanted or within(column, sections)]
