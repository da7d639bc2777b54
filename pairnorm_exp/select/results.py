"""Run folders → one frame of trials, and its cells."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from ..store.runfolder import Manifest, Records, read_manifest
from .cells import REPEATS, Cell, groups, select

STANDARD = ["dataset", "split", "model", "norm", "scale", "depth", "missing_rate", "adjacency", "select_by"]
LOSSES = ["train_loss", "val_loss", "test_loss"]
MEASURES = ["row_diff", "col_diff", "tpsd", "dirichlet_energy", "mean_average_distance", "row_diff_se", "col_diff_se"]
_COLUMN_OF = {"norm.scale": "scale", "dataset.split": "split"}
_ACCURACIES = ["train_acc", "val_acc", "test_acc"]
_BALANCED = [f"{part}_{metric}" for metric in ("macro_f1", "roc_auc") for part in ("val", "test")]
# Keys that do not decide a result, or whose effect the data's fingerprint shows.
_INCIDENTAL = (
    *("depth", "norm.scale", "seed", "select_over", "device", "threads", "memory_gb", "data_root", "store"),
    *("measure", "predict", "dry_run", "report.", "dataset.url", "dataset.metrics", "dataset.nodes", "dataset.edges"),
    *("dataset.path", "dataset.root", "dataset.split"),
)


@dataclass(frozen=True)
class Results:
    manifests: list[Manifest]
    frame: pd.DataFrame  # every column, shown or not
    settings: list[str]  # the columns that tell trials apart
    over: list[str]  # those that validation chooses
    scores: list[str]  # the result columns to show
    cells: list[Cell]

    @property
    def title(self) -> str | None:
        return self.manifests[0]["report"]["title"]

    @property
    def is_leaderboard(self) -> bool:
        return self.manifests[0]["report"]["layout"] == "leaderboard"

    @property
    def predicts(self) -> bool:
        return self.manifests[0]["jobs"][0]["settings"]["predict"]

    @property
    def swept(self) -> set[str]:
        return {key for manifest in self.manifests for key in manifest["swept"]}

    @cached_property
    def telling(self) -> set[str]:
        """The settings that vary while the method's name stays the same, and so belong in its label."""
        alike = groups(self.frame, [key for key in ("dataset", "model", "norm", "method") if key in self.settings])
        return {key for key in self.settings if any(group[key].map(repr).nunique() > 1 for group in alike)}

    @property
    def trials(self) -> pd.DataFrame:
        """results.csv"""
        folds = ["fold"] if self.frame.fold.any() else []
        extra = self.settings[len(STANDARD) :]
        return self.frame[
            [*STANDARD, "seed", "status", "best_epoch", *_ACCURACIES, *extra, *folds, *self.scores]
        ].copy()

    @property
    def summary(self) -> pd.DataFrame:
        """summary.csv"""
        rows = []
        for cell in self.cells:
            chosen = cell.chosen
            row = cell.fixed | (chosen.iloc[0][self.over].to_dict() if len(chosen) else {})
            row |= {"seeds": chosen.seed.nunique(), "trials": len(cell.trials) - cell.gaps}
            row |= accuracies(cell)
            rows.append(
                row
                | {name: chosen[name].mean() for name in self.scores if not name.endswith("_se")}
                | {"gaps": cell.gaps}
            )
        table = pd.DataFrame(rows)
        columns = [*self.settings, *(column for column in table if column not in self.settings)]
        return table.reindex(columns=columns).astype({"depth": "Int64"})


def accuracies(cell: Cell) -> dict[str, float]:
    chosen = cell.chosen
    return {"val_acc": chosen.val_acc.mean(), "test_acc": chosen.test_acc.mean(), "test_std": chosen.test_acc.std()}


def read_results(folders: Sequence[Path]) -> Results:
    manifests = [read_manifest(folder) for folder in folders]
    jobs = [job for manifest in manifests for job in manifest["jobs"]]
    swept = [_COLUMN_OF.get(key, key) for manifest in manifests for key in manifest["swept"]]
    extra = [key for key in dict.fromkeys(swept) if key not in (*STANDARD, "seed")]
    if len(folders) > 1:
        extra += _hidden_differences(pd.DataFrame([_describe(job) for job in jobs], dtype=object), extra)
    settings = STANDARD + extra

    rows = []
    for folder, manifest in zip(folders, manifests, strict=True):
        records = Records(folder)
        for job in manifest["jobs"]:
            shared = dict.fromkeys(extra) | _describe(job)
            for trial in job["trials"]:
                record = records.get(trial["key"], {"status": "unfinished"})
                rows.append(shared | trial | {"status": record["status"]} | record.get("result", {}))
    frame = pd.DataFrame(rows)
    frame[extra] = pd.DataFrame(
        [[row[key] for key in extra] for row in rows], columns=extra, dtype=object
    ).infer_objects()
    numbers = ["scale", "seconds", *_ACCURACIES, *LOSSES, *_BALANCED, *MEASURES]
    frame = frame.reindex(columns=list(dict.fromkeys([*frame, "best_epoch", "by_distance", *numbers])))
    frame = frame.astype({"best_epoch": "Int64"} | dict.fromkeys(numbers, float))
    # A trial planned twice counts once, finished if either is.
    ranked = frame.sort_values("status", key=lambda status: status != "ok", kind="stable")
    frame = ranked[~ranked[settings + REPEATS].map(repr).duplicated()].sort_index().reset_index(drop=True)

    wanted = [_COLUMN_OF.get(key, key) for key in manifests[0]["select_over"]]
    wanted += ["model", "norm"] if "method" in wanted else []
    wanted += ["adjacency"] if "model" in wanted and "adjacency" not in swept else []
    over = [column for column in settings if column in wanted]
    return Results(manifests, frame, settings, over, _scores(jobs), select(frame, settings, over))


def _describe(job: dict[str, Any]) -> dict[str, Any]:
    plain = {key: json.dumps(value) if isinstance(value, list) else value for key, value in job["settings"].items()}
    data = job["data"]
    return plain | {
        "missing_rate": float(plain["missing_rate"]),
        "split": data["split"],
        "data": data["fingerprint"][:8],
    }


def _hidden_differences(jobs: pd.DataFrame, extra: list[str]) -> list[str]:
    """Settings that differ between jobs of joined folders whose columns are equal."""
    shown = [column for column in STANDARD + extra if column in jobs and column != "depth"]
    # Groups come before their keys, so that `impute` stands for `impute.steps`; the fingerprint comes last.
    candidates = sorted(jobs.columns, key=lambda key: (key == "data", "." in key))
    found: list[str] = []
    for key in candidates:
        if key in shown or (key.startswith(_INCIDENTAL) and key != "dataset.split_seed"):
            continue
        if jobs[key].map(repr).nunique() > 1 and any(
            g[key].map(repr).nunique() > 1 for g in groups(jobs, shown + found)
        ):
            found.append(key)
    return found


def _scores(jobs: list[dict[str, Any]]) -> list[str]:
    settings = [job["settings"] for job in jobs]
    criteria = {one["select_by"] for one in settings}
    metrics = {metric for one in settings for metric in pd.Series(one["dataset.metrics"])}
    measured = any(one["measure"] for one in settings)
    scores = [
        name for name in _BALANCED if (metric := name.partition("_")[2]) in metrics or f"val_{metric}" in criteria
    ]
    return scores + (LOSSES if measured or "val_loss" in criteria else []) + (MEASURES if measured else [])
