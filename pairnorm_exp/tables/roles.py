"""Which columns are the ids, the labels and so on. Where the keys do not fit the tables, which keys would."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from .advice import as_override, short_list
from .labels import has_labels, labels_all_differ
from .numbers import NumericCells
from .options import Options
from .problems import Problems
from .splits import find_masks
from .stray_rows import (
    first_row_and_sample,
    looks_like_data,
    looks_like_data_but_for_its_id,
    possible_comments,
    starts_with_names,
)
from .table import Column, Table, any_contains, canonical_name, check_names, is_in, is_position, strings

# What other programs and public collections call them.
_USUAL = {
    "id": r"(.*:)?id(\(.*\))?|(node|vertex) ?(id)?|(numeric|new) id",
    "label": r"(node )?(class|target|labels?|y|category|group)(:\w+)?|(.*:)label",
    "source": r"(.*:)start id(\(.*\))?|(from|src|source|start|head|u)( ?node)?( ?id)?|.*(id|node) ?1",
    "target": r"(.*:)end id(\(.*\))?|(to|dst|dest|destination|target|end|tail|v)( ?node)?( ?id)?|.*(id|node) ?2",
}
_POSITIONS = {"id": 0, "source": 0, "target": 1}  # in a table without a header
_FEW_CLASSES = 50


@dataclass(frozen=True)
class Roles:
    """Names of columns, as the tables have them."""

    ids: list[str]  # in each node table
    label: str | None
    split: str | None
    ends: list[str]
    weight: str | None
    ignored: list[str]
    categorical: list[str]


def number_columns_across(tables: Sequence[Table]) -> list[Table]:
    """The columns of several tables without a header are numbered as if they lay side by side."""
    numbered, first = [], 0
    for table in tables:
        if not table.has_header:
            columns = [replace(one, name=str(first + at)) if first else one for at, one in enumerate(table.columns)]
            table, first = replace(table, columns=columns), first + len(columns)
        numbered.append(table)
    return numbered


def find_roles(nodes: Sequence[Table], edges: Table, options: Options, problems: Problems, training: bool) -> Roles:
    """Of what it cannot find it tells `problems`. Tables for a trained model need only ids and ends."""
    search = _Search(nodes, edges, options, problems)
    search.check_headers()
    problems.raise_if_any()
    for table in (*nodes, edges):
        with problems.collecting():
            check_names(table)
    problems.raise_if_any()
    ends = [search.key_column(edges, "source"), search.key_column(edges, "target")]
    mentioned = _texts([end.where(~possible_comments(edges)) for end in ends if end])
    ids = [search.key_column(table, "id", mentioned) for table in nodes]
    if ends[0] is not None and ends[0] is ends[1]:
        problems.add("dataset.source_column and dataset.target_column name one column. Name two.")
    if not training:
        label, weight = search.label(), edges.find(options.weight_column)
        return Roles(_names(ids), _name(label), None, _names(ends), _name(weight), [], [])
    ignored = [search.named(name, "ignore") for name in options.ignore if search.find(name) or not edges.find(name)]
    if all(ids):
        search.check_id([*filter(None, ids)], mentioned, ignored)
    label = search.needed_label([*ids, *ignored])
    split = search.optional(nodes, "split")
    weight = search.optional([edges], "weight")
    categorical = [search.named(name, "categorical") for name in options.categorical]
    return Roles(
        _names(ids),
        _name(label),
        _name(split),
        _names(ends),
        _name(weight),
        _names(ignored),
        _names(categorical),
    )


def notes_on_unused_weights(columns: Sequence[Column]) -> list[str]:
    """A note, if an edge table's other columns may hold weights."""
    columns = [column for column in columns if column.filled.any() and not _is_usual(column.name, "id")]
    named = (column for column in columns if "weight" in canonical_name(column.name))
    if any(column.is_text and any_contains(column.cells, r"""['"]weight['"]:""") for column in columns):
        return ["The weights among the edges' attributes, as in {'weight': 2}, are not used. Give them a column."]
    if likely := next(named, None) or next((column for column in columns if not _has_words(column)), None):
        key = as_override("weight_column", likely.name)
        return [f"The edges' column {likely.name!r} is not used. If it holds weights, set {key}."]
    return []


def seems_headed(table: Table, part: str) -> bool:
    """Whether a table that was read without a header has one."""
    if table.has_header or not len(table):
        return False
    first, below = first_row_and_sample(table)
    usual = part == "edges" and len(first[0]) > 1 and all(map(_is_usual, first, ("source", "target")))
    if part == "nodes" and len(table) > 2:  # as txId and class are, if no other row has the like
        usual = bool(re.search(r"(?:^|[_ ])(?i:id)$|[a-z]I[dD]$", first[0])) and any(
            _is_usual(cell, "label") and cell not in column.distinct[0]
            for cell, column in zip(first, below.columns, strict=True)
        )
    return usual or starts_with_names(table)


@dataclass
class _Search:
    nodes: Sequence[Table]
    edges: Table
    options: Options
    problems: Problems

    def check_headers(self) -> None:
        """A table has to have a header if it was read with one, and none if not."""
        tables = [*self.nodes, self.edges]
        for table in tables:
            if table.header_row:
                others = [column for one in tables if one is not table for column in one.columns[:2]]
                self._check_headed(table, _texts([*others, *(table.columns[:2] if table is self.edges else ())]))
            elif seems_headed(table, "edges" if table is self.edges else "nodes"):
                self.problems.add(
                    f"{table.file} seems to have a header ({short_list(first_row_and_sample(table)[0])}), but was read without one. "
                    "Name its columns in the dataset.*_column keys; dataset.header=false is then for the other table."
                )
        for table in () if self.problems.lines else tables:
            if not len(table) and not self._lacks_names(table):
                self.problems.add(f"{table.file} is empty below its header. Add at least one row.")

    def _keys(self, table: Table) -> list[str]:
        roles = ("source", "target") if table is self.edges else ("id",)
        return [getattr(self.options, f"{role}_column") for role in roles]

    def _lacks_names(self, table: Table) -> bool:
        return table.has_header and not all(map(table.find, self._keys(table)))

    def _check_headed(self, table: Table, ids: pa.Array) -> None:
        names = [column.name for column in table.columns]
        above = [number for number, row in table.title if looks_like_data(row, table, ids)]
        numbered = all(map(is_position, self._keys(table)))
        # pandas heads unnamed columns 0, 1, 2, 3, ...; but a row may well be 0, 1.
        doubtful = numbered and self.options.header is None and names != [*map(str, range(max(4, len(names))))]
        names_a_node = table is self.edges and is_in(strings(names[:2]), ids).any()
        if (doubtful or above or self._lacks_names(table)) and (
            names_a_node or looks_like_data(names, table, ids) or looks_like_data_but_for_its_id(names, table)
        ):
            if self.options.header is False:  # it was read with a header all the same, for a word among numbers
                self.problems.add(
                    f"{table.file}, row {table.header_row} ({short_list(names)}) has a word where the others have numbers. "
                    "Correct that cell or, if the row is a header, name its columns in the dataset.*_column keys."
                )
                return
            other_way = " If that row is its header, set dataset.header=true." * (doubtful and not above)
            self.problems.add(
                f"{table.file} seems to have no header, and so no column {self._keys(table)[0]!r}: "
                f"row {min([*above, table.header_row or 1])} is like the others. "
                f"With dataset.header=false, columns go by their position from 0.{other_way}",
                header=False,
            )
        elif above:
            self.problems.add(
                f"{table.file}, row {above[0]}: this is like the data, but stands above the header in row "
                f"{table.header_row}. Move the header to the top."
            )

    def find(self, name: str | None) -> Column | None:
        tables = self.nodes[::-1] if name and name.startswith("-") else self.nodes
        return next(filter(None, (table.find(name) for table in tables)), None)

    def named(self, name: str, key: str) -> Column | None:
        if (column := self.find(name)) is None:
            self._absent(self.nodes, name, key)
        return column

    def optional(self, tables: Sequence[Table], role: str) -> Column | None:
        """A column that may be absent, unless the user named it."""
        name = getattr(self.options, f"{role}_column")
        column = next(filter(None, (table.find(name) for table in tables)), None)
        if column is None and name not in (None, role):
            self._absent(tables, name, f"{role}_column")
        return column

    def key_column(self, table: Table, role: str, mentioned: pa.Array | None = None) -> Column | None:
        """The ids or an end. If it is absent, the likeliest column stands in, so that the search can go on."""
        name = getattr(self.options, f"{role}_column")
        for_another = role == "id" and any(one.has_header and one.find(name) for one in self.nodes)
        if not table.has_header and (name == role or for_another or is_position(name)):
            place = int(name) if is_position(name) else _POSITIONS[role]
            column = table.columns[place] if -len(table.columns) <= place < len(table.columns) else None
        else:
            column = table.find(name)
        if column is not None:
            return column
        guess = self._likely_end(role) if mentioned is None else _likely_id(table, mentioned)
        more = " Or give its unnamed first column that name." * (table.index is not None and guess is None)
        if for_another and guess:
            self.problems.add(f"{table.file} has no column {name!r}, as another node table has. Rename {guess.name!r}.")
            return guess
        if role == "id" and table.header_row and table.index is None and not (guess and _is_usual(guess.name, "id")):
            more += " If it has no header, set dataset.header=false."
        self._absent([table], name, f"{role}_column", guess, more)
        return guess

    def _likely_end(self, role: str) -> Column | None:
        columns = self.edges.columns
        usual = [[column for column in columns if _is_usual(column.name, end)] for end in ("source", "target")]
        if all(usual):
            return usual[_POSITIONS[role]][0]
        if len(columns) > 2:
            listed = _texts([column for table in self.nodes for column in table.columns[:1]])
            columns = [column for column in columns if 2 * is_in(column.cells, listed).sum() > len(self.edges)]
        given = self.edges.find(getattr(self.options, "source_column" if role == "target" else "target_column"))
        left = [column for column in columns if column is not given]
        return left[min(_POSITIONS[role], len(left) - 1)] if len(columns) == 2 else None

    def check_id(self, ids: Sequence[Column], mentioned: pa.Array, ignored: Sequence[Column | None]) -> None:
        """Nodes that only edges name are the cold-start case, unless another column plainly has them."""
        if (held := is_in(mentioned, _texts(ids)).sum()) == len(mentioned):
            return
        others = [column for table in self.nodes for column in table.columns if column not in (*ids, *ignored)]
        best, most = _holding_most(others, mentioned)
        share = f"{ids[0].place} has {held:,} of the {len(mentioned):,} ids in {self.edges.file}"
        if best and (most == len(mentioned) or most > max(2 * held, len(mentioned) / 2)):
            self.problems.add(
                f"{share}, but column {best.name!r} has {most:,}. Set {as_override('id_column', best.name)}, or, if "
                "that is chance, add it to dataset.ignore.",
                id_column=best.name,
                ignore=[*self.options.ignore, ids[0].name],
            )
        elif (index := self.nodes[0].index) and is_in(mentioned, index.cells).all():
            self.problems.add(
                f"{share}, but the unnamed first column has them all. Name that column and set dataset.id_column "
                "to it, or, if that is chance, delete it."
            )

    def label(self) -> Column | None:
        table, name = self.nodes[0], self.options.label_column
        if name == "label" and len(self.nodes) == 1 and not table.has_header and len(table.columns) == 2:
            return table.columns[0 if self.options.id_column in ("1", "-1") else 1]
        return self.find(name)

    def needed_label(self, taken: Sequence[Column | None]) -> Column | None:
        label = self.label()
        if label and has_labels(label, self.options) and not labels_all_differ(label, self.options):
            return label
        taken = [*taken, label, self.find(self.options.split_column)]
        columns = [column for table in self.nodes for column in table.columns if column not in taken]
        masks = [column for group in find_masks(columns).values() for column in group]
        few = [column for column in columns if column not in masks and _may_be_classes(column)]
        narrower = [column for column in few if _is_usual(column.name, "label")], [*filter(_has_words, few)], few
        guess = next((one[0] for one in narrower if len(one) == 1), None)
        choice = f" Columns with few values: {short_list(_names(few))}." if few and not guess else ""
        if label:
            cause = "every label differs, or nearly, so these are names or amounts and not classes"
            self.problems.add(
                f"{label.place}: {cause if has_labels(label, self.options) else 'no node has a label'}. "
                f"Set dataset.label_column to the column to predict.{choice}",
                **({"label_column": guess.name} if guess else {}),
            )
        else:
            self._absent(self.nodes, self.options.label_column, "label_column", guess, choice)
        return None

    def _absent(
        self, tables: Sequence[Table], name: str, key: str, guess: Column | None = None, more: str = ""
    ) -> None:
        columns = [column for table in tables for column in table.columns]
        seen = ", ".join(repr(column.name[:30]) for column in columns[:12]) + ", ..." * (len(columns) > 12)
        if not any(table.has_header for table in tables):
            seen = f"no header, and columns 0 to {len(columns) - 1}"
        self.problems.add(
            f"{' + '.join(table.file for table in tables)} has no column {name!r}; it has {seen or 'none'}. "
            f"Set dataset.{key}.{more}",
            **({key: guess.name} if guess else {}),
        )


def _name(column: Column | None) -> str | None:
    return column.name if column else None


def _names(columns: Sequence[Column | None]) -> list[str]:
    return [column.name for column in columns if column]


def _texts(columns: Sequence[Column | None]) -> pa.Array:
    cells = [column.cells.filter(column.filled) for column in columns if column and not column.is_list]
    return pc.unique(pa.concat_arrays([strings([]), *cells]))


def _is_usual(name: str, role: str) -> bool:
    return bool(re.fullmatch(_USUAL[role], canonical_name(name)))


def _likely_id(table: Table, mentioned: pa.Array) -> Column | None:
    usual = [column for column in table.columns if _is_usual(column.name, "id")]
    best, most = _holding_most([*usual, *table.columns], mentioned)
    return best if most else next(iter(usual), None)


def _holding_most(columns: Sequence[Column], ids: pa.Array) -> tuple[Column | None, int]:
    """Of the columns in which no value repeats, the one with most of the ids, and how many."""
    best, most = None, 0
    for column in columns:
        if not column.is_list and column.filled.all() and len(pc.unique(column.values)) == len(column.rows):
            held = int(is_in(ids, column.cells).sum())
            best, most = (column, held) if held > most else (best, most)
    return best, most


def _may_be_classes(column: Column) -> bool:
    if column.is_list:
        return False
    return 2 <= len(pc.unique(column.values.filter(column.filled))) <= min(_FEW_CLASSES, column.filled.sum() / 2)


def _has_words(column: Column) -> bool:
    return not NumericCells.of(column, ()).valid.all()
