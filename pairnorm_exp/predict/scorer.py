"""A saved model and a graph → predictions, with no training."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ..data import Graph
from ..data.dataset import Dataset, undirected
from ..data.files import read_files, read_like
from ..data.geometric import from_geometric
from ..data.matrix import overflows, present, reordered
from ..data.prepare import scale_and_fill
from ..errors import ConfigError, DataError, Overflow, PairNormError
from ..kernels import cores
from ..plan import targets
from ..plan.trial import Trial, uses_features
from ..store.model import PYTHON, Description, SavedModel, model_folder, read_model
from ..tables.network import is_graph_file, is_network
from ..tables.table import Source, strings, tidied
from ..train import trainer_for
from ..train.build import build_model, seeded
from ..train.ensemble import Mixture
from ..train.interface import State
from ..train.machine import computing, usable_cores
from .predictions import predictions_table

_READING = (
    *(f"{one}_column" for one in ("id", "label", "source", "target", "weight")),
    *("separator", "decimal", "encoding", "header", "day_first", "nodes_sheet", "edges_sheet"),
)


def member_logits(trial: Trial, state: State, graph: Graph) -> Tensor:
    with seeded(trial.inputs.seed), torch.no_grad():
        model = build_model(trial, graph.num_features, graph.num_classes, graph)
        return trainer_for(model).predict(model, state, graph)


def predict(
    folder: Path,
    nodes: Source,
    edges: Source,
    data: Any,
    all_labels: bool,
    reading: Mapping[str, Any],
    warn: Callable[[str], None],
) -> pd.DataFrame:
    """reading: keys of `dataset=files` that differ for these tables."""
    folder = model_folder(folder)
    model = read_model(folder)
    dataset = _read(model.description, nodes, edges, data, reading)
    ids = _comparable(dataset.ids or map(str, range(len(dataset.y))))
    before = torch.tensor(_comparable(model.nodes.ids).get_indexer(ids))  # each node's old number, or -1
    parts = np.array([*model.nodes.parts, "unlabelled"], object)[before]
    known, notes = dataset.y.clone(), list(dataset.notes)
    if dataset.label_rows is None:
        known = torch.tensor([*model.nodes.labels, -1])[before]
        notes.append(f"There is no label column, so the labels of {(known >= 0).sum():,} train nodes are the model's.")
    parts[(parts == "unlabelled") & (known >= 0).numpy()] = "labelled"
    if not all_labels:
        known[torch.from_numpy(~np.isin(parts, ("train", "labelled")))] = -1
    new = int((before < 0).sum())
    had = sum(label >= 0 for label in model.nodes.labels)
    if new == len(ids):
        notes.append(f"Warning: no id is one of the model's, such as {model.nodes.ids[0]!r}. Are they written alike?")
    if 2 * (known >= 0).sum() < had:
        notes.append(
            f"Warning: the model was trained with {had:,} labels. If it reads labels, it does worse with so few: "
            "give the old nodes' rows and labels too."
        )
    warn("\n  ".join([f"{len(ids):,} nodes, {new:,} of them new; {(known >= 0).sum():,} labels are known.", *notes]))

    # Old nodes keep their order and new ones are sorted, so that the order of the rows changes nothing.
    by_name = torch.from_numpy(ids.argsort())
    order = by_name[before.where(before >= 0, len(model.nodes.ids))[by_name].argsort(stable=True)]
    place = order.argsort()
    ends = place[dataset.edge_index].numpy()
    links = undirected(ends[0], ends[1], dataset.edge_weight.numpy(), len(ids))
    x = reordered(dataset.features, order)
    train, classes = (known[order] >= 0).nonzero().flatten(), model.description.classes
    with computing(count := usable_cores()), cores.using(count), importing_from(folder / PYTHON):
        logits = _logits(model, Graph(x, *links, known[order], train, train[:0], len(classes)))[place]
    return predictions_table(
        replace(dataset, class_names=classes), logits, present(dataset.features).any(1), parts.tolist()
    )


def _comparable(ids: Iterable[str]) -> pd.Index:
    return pd.Index(tidied(strings(ids)).to_pylist())


def _read(model: Description, nodes: Source, edges: Source, data: Any, reading: Mapping[str, Any]) -> Dataset:
    graphs = [one for one in (data, nodes) if is_network(one) or is_graph_file(one)]
    graphs = [data] if isinstance(data, str | Path) else graphs  # the reader says what is wrong with its name
    if (data is None) == (nodes is None) or not (graphs or (nodes is None) == (edges is None)):
        raise ConfigError("Give the nodes and the edges, or else a graph.")
    if data is not None and not graphs:
        dataset = from_geometric(data, "data", model.classes)
        if (width := dataset.features.shape[1]) != model.features:
            raise DataError(f"data has {width} features, and the model reads {model.features}.")
        return dataset
    if model.layout is None:
        raise ConfigError("This model was not trained on tables. In Python, write load_run(DIR).predict(data=data).")
    for key in reading.keys() - set(_READING):
        raise ConfigError(f"dataset.{key} cannot change for a trained model. Allowed: {', '.join(_READING)}.")
    given = targets.typed("dataset", targets.naming(read_files, reading))
    layout = replace(model.layout, options=model.layout.options | given.options)
    if graphs and edges is not None and not (is_graph_file(edges) and edges == nodes):
        raise ConfigError("A graph has its own edges. Leave out the table of edges.")
    return read_like(layout, model.classes, *((graphs[0], None) if graphs else (nodes, edges)))


def _logits(model: SavedModel, raw: Graph) -> Tensor:
    description, observed, members = model.description, present(raw.features), []
    for trial, scaler, state in zip(description.members, model.scalers, model.states, strict=True):
        try:
            graph, _ = scale_and_fill(
                replace(raw, normalization=trial.inputs.adjacency), observed, trial.inputs, scaler
            )
            members.append(member_logits(trial, state, graph))
            if (uses_features(trial.model) and overflows(graph.features)) or not members[-1].isfinite().all():
                raise Overflow
        except Overflow as error:
            raise DataError("Some features are so large that they overflow float32. Check their units.") from error
        except PairNormError:
            raise
        except Exception as error:  # a plug-in may be tied to the size of its graph, say
            cause = f"{type(error).__name__}: {error}".splitlines()[0]
            raise DataError(f"model={trial.model.name} cannot score this graph ({cause}).") from error
    logits = members[0]
    if rows := description.mixture:
        logits = Mixture.of(rows)(torch.stack(members))
    return description.scale * logits.double() + torch.tensor(description.bias)


@contextmanager
def importing_from(folder: Path) -> Iterator[None]:
    sys.path.insert(0, str(folder))
    try:
        yield
    finally:
        sys.path.remove(str(folder))
