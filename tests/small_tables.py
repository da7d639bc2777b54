"""Writes and reads the small tables that the tests of users' files share."""

from pathlib import Path

import pandas as pd

from pairnorm_exp.errors import as_line
from pairnorm_exp.tabular.reading.files import read_files
from pairnorm_exp.tabular.reading.for_model import parse_network, parse_tables
from pairnorm_exp.tabular.reading.from_parsed import dataset_of
from pairnorm_exp.tabular.reading.network import is_graph_file

NODE_COUNT = 12
RING_EDGES = "source,target\n" + "".join(f"{node},{(node + 1) % NODE_COUNT}\n" for node in range(NODE_COUNT))


def cycled(cells):
    """Returns the cells, repeated until there is one for each node."""
    return [cells[node % len(cells)] for node in range(NODE_COUNT)]


def node_table(**columns):
    """Returns the nodes 0 to 11, of the classes a and b, with these columns. Each one's cells repeat to fill it."""
    columns = {"id": range(NODE_COUNT), "label": ["a", "b"], **columns}
    return pd.DataFrame({name: cycled(cells) for name, cells in columns.items()})


def ring(ids):
    """Returns the edge table in which each of the ids is linked to the next. The ids keep their type."""
    ids = pd.Series(ids).reset_index(drop=True)
    return pd.DataFrame({"source": ids, "target": pd.concat([ids[1:], ids[:1]], ignore_index=True)})


def save(name, content):
    """Writes a DataFrame, a text or bytes to a file, and returns the file's name."""
    if isinstance(content, pd.DataFrame):
        content = content.to_csv(index=False)
    if isinstance(content, str):
        content = content.encode()
    Path(name).write_bytes(content)
    return name


def read_tables(nodes, edges=RING_EDGES, **options):
    """Saves the tables as nodes.csv and edges.csv, and returns the dataset that they give for training."""
    return read_files(save("nodes.csv", nodes), save("edges.csv", edges), **options)


def read_new_tables(layout, class_names, nodes, edges, vocabularies=()):
    """Returns the dataset that a trained model makes of later tables, or of a graph file."""
    if is_graph_file(nodes):
        return dataset_of(parse_network(layout, class_names, nodes), layout, class_names, vocabularies).linked()
    return dataset_of(parse_tables(layout, class_names, nodes, edges), layout, class_names, vocabularies).linked()


def read_tomorrow(dataset, nodes, edges=RING_EDGES):
    """Saves later tables, and reads them for a model that was trained on the dataset."""
    nodes_file = save("later.csv", nodes)
    edges_file = save("later_edges.csv", edges)
    return read_new_tables(dataset.layout, dataset.class_names, nodes=nodes_file, edges=edges_file)


def train_on(run, nodes, edges, *overrides):
    """Trains a small model on Parquet copies of the tables, in the folder `run`, and returns what the run said."""
    nodes.to_parquet("nodes.parquet")
    edges.to_parquet("edges.parquet")
    files = ["dataset=files", "dataset.nodes=nodes.parquet", "dataset.edges=edges.parquet"]
    model = overrides or ["model=mlp", "norm=none", "depth=1"]
    return run(*files, *model, "train.epochs=3", "predict=true", "hydra.run.dir=run", quiet=True).attrs["log"]


def notes_of(dataset):
    """Returns all of a dataset's notes as one text."""
    return "\n".join(map(as_line, dataset.notes))


def linked_ids(dataset):
    """Returns the set of the two ids of each edge."""
    return {frozenset([dataset.ids[source], dataset.ids[target]]) for source, target in dataset.edge_index.T.tolist()}
