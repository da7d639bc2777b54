"""Loads users' own tables and graph files as a `Dataset`."""

import inspect
from collections.abc import Callable, Sequence
from contextlib import chdir
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import pyarrow
from pydantic import BeforeValidator

from ...plan.values import Name, Names
from .dataset import Reading, TableDataset, Unlinked
from .for_model import parse_network, parse_tables
from .for_training import read_training_network, read_training_tables
from .options import Options
from .parsed import ParsedTables

_KEYS_FOR_TABLES_ALONE = (
    "source_column",
    "target_column",
    "separator",
    "header",
    "nodes_sheet",
    "edges_sheet",
    "bipartite",
)

_Reader = Callable[..., TableDataset]


def _with_options(but: Sequence[str] = ()) -> Callable[[_Reader], _Reader]:
    """Puts the fields of `Options` in the place of a reader's `**options`. Configs are checked against that."""

    def sign(reader: Any) -> _Reader:
        own = dict(inspect.signature(reader).parameters)
        del own["options"]
        others = [key for name, key in inspect.signature(Options).parameters.items() if name not in (*own, *but)]
        reader.__signature__ = inspect.Signature([*own.values(), *others])
        return reader

    return sign


@_with_options()
def read_files(
    nodes: Names,
    edges: Annotated[Names | None, BeforeValidator(lambda given: given or None)] = None,
    **options: Any,
) -> TableDataset:
    """Returns the dataset that one or more node tables and any edge tables describe.

    The arguments are the keys of `dataset=files`, which its YAML file explains. From Python, a table may also be a
    DataFrame.
    """
    read = partial(read_training_tables, nodes, edges, Options(**options))
    return _training_dataset(read, parse=partial(parse_tables, nodes=nodes, edges=edges))


@_with_options(but=_KEYS_FOR_TABLES_ALONE)
def read_graph(path: Name, id_column: Name | None = None, **options: Any) -> TableDataset:
    """Returns the dataset in a GraphML, GML or GEXF file, whose attributes take the place of columns.

    The arguments are the keys of `dataset=graph`. From Python, `path` may also be a networkx graph.
    """
    id_column = id_column or ""  # which stands for the graph's own ids
    read = partial(read_training_network, path, Options(id_column=id_column, **options))
    return _training_dataset(read, parse=partial(parse_network, network=path))


def _training_dataset(
    read: Callable[..., Unlinked], parse: Callable[..., ParsedTables], seen_ids: pyarrow.Array | None = None
) -> TableDataset:
    """Returns the dataset that `read(seen_ids)` gives, with the means to read it again, and to parse it for a model."""
    unlinked = read(seen_ids)
    assert unlinked.is_seen is not None
    reading = Reading(
        unlinked.is_seen,
        unlinked.dataset.notes,
        read_again=partial(_called_in, Path.cwd(), _training_dataset, read, parse),
        parse=partial(_called_in, Path.cwd(), parse),
    )
    return replace(unlinked.linked(), reading=reading)


def _called_in(directory: Path, function: Callable[..., Any], *arguments: Any) -> Any:
    with chdir(directory):
        return function(*arguments)
