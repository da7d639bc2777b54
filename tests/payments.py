"""Makes a small table of payments, whose rows are linked by a card and a shop, and have a note, a day and an amount."""

import numpy as np
import pandas as pd
import torch

from pairnorm_exp.cli.api import compose_jobs
from pairnorm_exp.data.prepare import prepare
from pairnorm_exp.study.datasets import Datasets

FILES = ["dataset=files", "dataset.nodes=payments.csv"]
KEYS = "dataset.link_by=[card,shop]"
TEXT = "dataset.text=[note]"
TIME = "dataset.time_column=day"
REGRESSION = "dataset.task=regression"


def payments(rows=300, seed=0, classes=False):
    """Returns the table. The label follows the size, the card and the note; with `classes`, it is high or low."""
    rng = np.random.default_rng(seed)
    card = rng.integers(rows // 10, size=rows)
    size = rng.normal(size=rows)
    is_urgent = rng.random(rows) < 0.5
    signal = size + rng.normal(size=rows // 10)[card] + is_urgent + 0.3 * rng.normal(size=rows)
    return pd.DataFrame(
        {
            "id": [f"p{number:04}" for number in range(rows)],
            "label": np.where(signal > 0.5, "high", "low") if classes else (1000 + 50 * signal).round(2),
            "card": [f"c{number}" for number in card],
            "shop": [f"s{number}" for number in rng.integers(6, size=rows)],
            "day": np.arange(rows) // 3,
            "size": np.where(rng.random(rows) < 0.1, np.nan, size.round(3)),
            "note": [f"{'urgent' if urgent else 'usual'} order of item{rng.integers(4)}" for urgent in is_urgent],
        }
    )


def transfers(table, count=600, seed=0):
    """Returns an edge table between the rows, with two types."""
    rng = np.random.default_rng(seed)
    ends = rng.choice(table.id, size=(2, count))
    return pd.DataFrame({"source": ends[0], "target": ends[1], "type": rng.choice(["refund", "copy"], size=count)})


def median_error(predicted, labels):
    """Stands for a user's own metric of a regression."""
    return (predicted - labels).abs().median()


median_error.higher_is_better = False


class RunningSum(torch.nn.Module):
    """Stands for a user's norm that reads no later row, but does read others of the same time."""

    def forward(self, x, graph):
        times = torch.tensor(graph.context.times)
        return (times[:, None] >= times).float() @ x


def save(table):
    """Writes the table to payments.csv, and returns it."""
    table.to_csv("payments.csv", index=False)
    return table


def planned(*overrides):
    """Returns the problem of the first trial on payments.csv, and all the trials of its job."""
    job = compose_jobs([*FILES, *overrides])[0]
    dataset = Datasets().get(job.config)
    trials = job.trials(dataset.fingerprint, folds=1)
    return prepare(dataset, trials[0].inputs), trials
