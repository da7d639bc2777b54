"""Makes the dataset that a trained model scores out of parsed tables."""

from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc
import torch

from ...data.context import Context
from ...errors import Note
from .dataset import NO_EDGES_YET, TableDataset, Unlinked
from .drift import notes_on_emptier_columns, notes_on_unseen_words
from .edge_times import known_in_time
from .features import FeatureBlock, category_places, feature_matrix
from .labels import labels_of_all_nodes
from .layout import Layout
from .links import Links, link_nodes, read_nodes_and_edges
from .parsed import ParsedTables, numbers_in
from .table import Column, as_numpy, text_array
from .text import Vocabulary, read_texts


def dataset_of(
    tables: ParsedTables,
    layout: Layout,
    class_names: Sequence[str],
    vocabularies: Sequence[Vocabulary],
    given_rows: int | None = None,
) -> Unlinked:
    """Returns a graph that has the model's features, relations and classes.

    Args:
        given_rows: So many of the first rows are the user's, and are compared with those of training. None stands
            for all.
    """
    notes = list(tables.notes)
    times = None if tables.time is None else numbers_in(tables.time)
    ids, links = _nodes_and_links(tables, times, layout, notes)

    pairs = list(zip(layout.features, tables.features, strict=True))
    blocks = []
    for feature, column in pairs:
        if feature.categories is not None:
            blocks.append(FeatureBlock(feature, category_places(column, feature.categories, notes=[])))
        elif not feature.text:
            blocks.append(FeatureBlock(feature, numbers_in(column, feature.length)).rounded())
    text_pairs = [(feature, column) for feature, column in pairs if feature.text]
    texts = read_texts([column for _, column in text_pairs], vocabularies, len(ids), layout.reading_options)
    blocks += [
        FeatureBlock(feature, block.values) for (feature, _), block in zip(text_pairs, texts.blocks, strict=True)
    ]

    given_blocks = [FeatureBlock(feature, values[:given_rows]) for feature, values in blocks]
    notes += notes_on_emptier_columns(given_blocks)
    notes += notes_on_unseen_words([block for block in given_blocks if block.feature.text])
    dataset = TableDataset(
        ids=ids,
        features=torch.from_numpy(feature_matrix(blocks, len(ids), tables.ids.file)),
        edge_index=NO_EDGES_YET,
        edge_weight=NO_EDGES_YET,
        context=Context(links.relations, times=times, words=texts.words, word_components=texts.components),
        y=torch.from_numpy(labels_of_all_nodes(labels_in(tables.labels, layout, class_names), len(ids))),
        label_offset=layout.label_offset,
        class_names=class_names,
        notes=notes,
        id_type=tables.ids.stored_type,
        label_type=tables.label_type,
    )
    return Unlinked(dataset, links.plain_edges)


def labels_in(column: Column, layout: Layout, class_names: Sequence[str]) -> np.ndarray:
    """Returns parsed labels as a dataset holds them."""
    if column.is_text:
        return as_numpy(pc.index_in(column.values, text_array(class_names)).fill_null(-1)).astype(np.int64)
    return (numbers_in(column) - layout.label_offset).astype(np.float32)


def _nodes_and_links(
    tables: ParsedTables, times: np.ndarray | None, layout: Layout, notes: list[Note]
) -> tuple[list[str], Links]:
    options = layout.reading_options
    ids, edge_lists = read_nodes_and_edges(tables.ids, tables.edges, times, options, notes)
    for number, edges in enumerate(edge_lists):
        if times is not None and edges.columns.time is not None:
            edge_lists[number] = known_in_time(edges, numbers_in(edges.columns.time), times, options, notes)
    return ids, link_nodes(len(ids), edge_lists, layout.edge_kinds, tables.keys, times, options, notes)
