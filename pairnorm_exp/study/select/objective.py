"""The one number that a job returns, which a search tries to improve."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from ...plan.metrics import metric_of
from ...plan.records import Record
from ...plan.task import SPLIT_SEED, Method
from ...plan.trial import Trial
from .cells import select, validation_mean


def chosen_validation_score(trials: Sequence[Trial], records: Mapping[str, Record]) -> float | None:
    """Returns the mean validation score of what each split chooses among these trials of one task.

    It is None if some split has no method that has finished with every seed.
    """
    metric = metric_of(trials[0].task.select_by)
    method_numbers: dict[Method, int] = {}
    rows = []
    for trial in trials:
        row: dict[str, Any] = {
            "key": trial.key,
            "method": method_numbers.setdefault(trial.method, len(method_numbers)),
            "depth": trial.method.depth,
            "scale": trial.method.scale,
            "select_by": f"val_{metric.name}",
            "metric": metric,
            "seed": trial.repeat.seed,
            SPLIT_SEED: trial.repeat.split_seed,
            "fold": trial.repeat.fold,
            "status": "unfinished",
        }
        record = records.get(trial.key)
        if record and record.result:
            row |= {"status": "ok", **record.result.scores}
        rows.append(row)
    [cell] = select(pd.DataFrame(rows).drop_duplicates("key"), settings=["method"], over=["method"])
    return None if cell.chosen.empty else float(validation_mean(cell.chosen))
