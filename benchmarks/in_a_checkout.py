"""Is run by `beside.py` with one checkout's package, so it uses only the public API. It prints a line of JSON."""

import json
import statistics
import sys
import time
import warnings
from pathlib import Path
from typing import Any

import pandas as pd
from numba.core.event import install_timer

from pairnorm_exp import NodeClassifier, run

_CALLS = 20


def train(folder: str, keys: dict[str, Any], seed: int, threads: int) -> dict[str, float]:
    """Runs `auto` on a task's tables, and returns its CPU seconds, and the scores of the row that validation chose."""
    overrides = ["experiment=auto", "dataset=files", f"seed={seed}", "predict=true", "store=null", f"threads={threads}"]
    overrides += [f"dataset.{path.name.partition('.')[0]}='{path}'" for path in Path(folder).glob("*.csv.gz")]
    overrides += [f"dataset.{key}={value}" for key, value in keys.items()]
    compiling: list[float] = []  # only a checkout's first run needs it, so it is not counted
    began = time.process_time()
    with install_timer("numba:compile", compiling.append):
        run([*overrides, "hydra.run.dir=run"], quiet=True)
    seconds = time.process_time() - began - sum(compiling)
    metric = json.loads(Path("run/assessment.json").read_text())["metric"]
    best = pd.read_csv("run/leaderboard.csv").iloc[0]
    return {"seconds": seconds, "val": best[f"val_{metric}"], "test": best[f"test_{metric}"]}


def fit(folder: str, keys: dict[str, Any], threads: int) -> dict[str, float]:
    """Saves an estimator that is fitted on all but the last rows of a task without an edge table."""
    table = _table(folder)[:-_CALLS]
    model = NodeClassifier(**keys, overrides=[f"threads={threads}"]).fit(table.drop(columns="label"), table.label)
    model.save("saved")
    return {}


def score_rows(folder: str) -> dict[str, float]:
    """Loads that estimator, and returns the median seconds that it takes to score one of the last rows."""
    model = NodeClassifier.load("saved")
    rows = _table(folder)[-_CALLS:].drop(columns="label")
    seconds = []
    for place in range(_CALLS):
        began = time.perf_counter()
        model.predict_proba(rows[place : place + 1])
        seconds.append(time.perf_counter() - began)
    return {"seconds": statistics.median(seconds)}


def _table(folder: str) -> pd.DataFrame:
    return pd.read_csv(Path(folder, "nodes.csv.gz"), index_col="id")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    name, arguments = sys.argv[1], json.loads(sys.argv[2])
    print(json.dumps(globals()[name](**arguments)))
