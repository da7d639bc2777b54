"""Small tables, written as a test needs them."""

from pathlib import Path

import pandas as pd

from pairnorm_exp.data.files import read_files, read_like

COUNT = 12
RING = "source,target\n" + "".join(f"{node},{(node + 1) % COUNT}\n" for node in range(COUNT))


def cycled(cells):
    return [cells[node % len(cells)] for node in range(COUNT)]


def frame(**columns):
    """Nodes 0 to 11 of the classes a and b. Each column's cells are repeated to fill it."""
    columns = {"id": range(COUNT), "label": "ab"} | columns
    return pd.DataFrame({name: cycled(cells) for name, cells in columns.items()})


def save(name, content):
    content = content.to_csv(index=False) if isinstance(content, pd.DataFrame) else content
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def read(nodes, edges=RING, **options):
    return read_files(save("nodes.csv", nodes), save("edges.csv", edges), **options)


def tomorrow(dataset, nodes, edges=RING):
    return read_like(dataset.layout, dataset.class_names, save("later.csv", nodes), save("later_edges.csv", edges))


def notes(dataset):
    return "\n".join(dataset.notes)


def pairs(dataset):
    return {frozenset(dataset.ids[end] for end in edge) for edge in dataset.edge_index.T.tolist()}
