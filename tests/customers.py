"""Generates customers whose class shows in their features and in their neighbours, but in neither for certain."""

import numpy as np
import pandas as pd

CLASSES = np.array(["basic", "family", "premium"])


def customers(count, seed=0, classes=3, first_id=0):
    """Returns rows by their ids, with two telling columns and one of noise, and each row's label."""
    rng = np.random.default_rng(seed)
    kinds = rng.choice(classes, count, p=[0.5, 0.3, 0.2] if classes == 3 else [0.8, 0.2])
    rows = pd.DataFrame(
        {
            "age": 40 + 10 * rng.normal(1.6 * (kinds == 1)),
            "income": 3000 + 500 * rng.normal(1.6 * (kinds == 2)),
            "noise": rng.normal(size=count),
        },
        index=pd.Index([f"c{number}" for number in range(first_id, first_id + count)], name="id"),
    )
    return rows, pd.Series(CLASSES[kinds], index=rows.index, name="label")


def referrals(labels, among=None, per_row=3, homophily=0.7, seed=0):
    """Returns edges from each of these labelled rows to rows `among`, which mostly have the same label."""
    among = labels if among is None else among
    rng = np.random.default_rng(seed)
    sources = labels.repeat(per_row)
    targets = rng.choice(among.index, len(sources))
    for label, alike in among.groupby(among):
        is_alike = (sources == label).to_numpy() & (rng.random(len(sources)) < homophily)
        targets[is_alike] = rng.choice(alike.index, is_alike.sum())
    return pd.DataFrame({"source": sources.index, "target": targets})


def write_tables(rows, labels, edges):
    """Writes nodes.csv and edges.csv, and returns the overrides that train on them into the folder `run`."""
    rows.assign(label=labels).to_csv("nodes.csv")
    edges.to_csv("edges.csv", index=False)
    return ["dataset=files", "dataset.nodes=nodes.csv", "dataset.edges=edges.csv", "hydra.run.dir=run"]
