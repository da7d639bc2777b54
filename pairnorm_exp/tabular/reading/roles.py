"""Finds which columns are the ids, the labels and so on. Where the keys do not fit the tables, it says which would."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import pyarrow as pa

from ...wording import short_list
from .advice import OptionValue, as_override
from .column_guesses import (
    column_with_most_ids,
    guess_end_column,
    guess_id_column,
    guess_label_column,
    is_usual_name,
    may_be_classes,
)
from .edges import EdgeColumns
from .header_checks import check_headers
from .labels import has_labels, labels_all_differ
from .numbers import NumericCells
from .options import KindKey, Options
from .problems import Problems
from .splits import columns_of, find_masks
from .stray_rows import possible_comments
from .table import Column, Table, all_columns, check_names, distinct_texts, find_in_any, is_in, is_position
from .time_zones import zone_named

_DEFAULT_POSITIONS = {"id": 0, "source": 0, "target": 1}  # by role, in a table without a header
_MOST_COLUMNS_SHOWN = 12
_QUOTED_NAME_CHARACTERS = 30


@dataclass(frozen=True)
class EdgeRoles:
    """Holds the names of one edge table's columns that have a role."""

    ends: list[str]  # the source and the target
    weight: str | None
    kind: str | None
    time: str | None

    @property
    def has_both_ends(self) -> bool:
        return len(set(self.ends)) == 2

    def columns_in(self, table: Table) -> EdgeColumns:
        """Returns the columns of these names."""
        source, target = self.ends
        weight, kind, time = (table.find(name) for name in (self.weight, self.kind, self.time))
        return EdgeColumns(table[source], table[target], weight=weight, kind=kind, time=time)


@dataclass(frozen=True)
class Roles:
    """Holds the names of the columns that have a role, as the tables spell them."""

    ids: list[str]  # one for each node table
    edges: list[EdgeRoles]  # one for each edge table
    label: str | None
    keys: list[str]  # those of dataset.link_by
    time: str | None
    split: str | None = None
    ignored: list[str] = field(default_factory=list)
    declared: dict[str, KindKey] = field(default_factory=dict)  # by column: the key that states its kind


def find_roles(
    node_tables: Sequence[Table], edge_tables: Sequence[Table], options: Options, problems: Problems, training: bool
) -> Roles:
    """Returns the columns' roles, and adds a problem for each column that it cannot find.

    A fault in a header is raised at once, because no name can then be trusted.

    Args:
        node_tables: The node tables, before they are joined.
        edge_tables: The edge tables, of which there may be none.
        options: The user's options, which name the columns.
        problems: The list that gets the problems.
        training: If it is False, the tables are for a trained model, and need no label or split.
    """
    if options.time_zone:
        zone_named(options.time_zone)
    check_headers(node_tables, edge_tables=edge_tables, options=options, problems=problems)
    problems.raise_if_any()
    for table in (*node_tables, *edge_tables):
        with problems.collecting():
            check_names(table)
    problems.raise_if_any()

    search = _ColumnSearch(node_tables=node_tables, edge_tables=edge_tables, options=options, problems=problems)
    edges = [search.edge_roles(table) for table in edge_tables]
    if training:
        search.check_edge_options()
    node_ends = []
    for table, roles in zip(edge_tables, edges, strict=True):
        names = roles.ends[:1] if options.bipartite else roles.ends
        node_ends += [table[name].where(~possible_comments(table)) for name in names]
    mentioned_ids = distinct_texts(node_ends)
    ids = _present([search.id_column(table, mentioned_ids) for table in node_tables])

    reserved = _present([search.label_column(), find_in_any(node_tables, options.split_column)])
    keys = search.linking_columns("link_by", options.link_by, reserved, training)
    times = search.linking_columns(
        "time_column", [options.time_column] if options.time_column else [], reserved, training
    )
    time = times[0] if times else None
    found = Roles(ids=_names(ids), edges=edges, label=None, keys=_names(keys), time=_name(time))
    if not training:
        return replace(found, label=_name(search.label_column()))

    ignored = search.ignored_columns()
    if len(ids) == len(node_tables):
        search.check_ids_fit_edges(ids, mentioned_ids, [*ignored, *keys])
    label = search.usable_label_column(taken=[*ids, *ignored, *keys, *times])
    split = search.optional_column(node_tables, "split", options.split_column)
    if edge_tables:
        search.optional_column(edge_tables, "weight", options.weight_column)
    declared = search.declared_kinds(no_features=_present([*ids, label, split]))
    return replace(found, label=_name(label), split=_name(split), ignored=_names(ignored), declared=declared)


@dataclass
class _ColumnSearch:
    """Looks columns up by the user's keys, and adds a problem for each that is absent."""

    node_tables: Sequence[Table]
    edge_tables: Sequence[Table]
    options: Options
    problems: Problems

    def edge_roles(self, edges: Table) -> EdgeRoles:
        """Returns the roles in one edge table."""
        source = self._end_column(edges, "source", self.options.source_column)
        target = self._end_column(edges, "target", self.options.target_column)
        if source is not None and source is target:
            self.problems.add("dataset.source_column and dataset.target_column name one column. Name two.")
        kind = edges.find(self.options.type_column)
        if kind is not None and kind in (source, target):
            self.problems.add(f"{kind.place} is an end of the edges. Set dataset.type_column to another column.")
        weight = edges.find(self.options.weight_column)
        time = edges.find(self.options.edge_time_column) if self.options.time_column else None
        if time is not None and time in (source, target):
            self.problems.add(f"{time.place} is an end of the edges. Set dataset.edge_time_column to another column.")
        ends = _names(_present([source, target]))
        return EdgeRoles(ends=ends, weight=_name(weight), kind=_name(kind), time=_name(time))

    def _end_column(self, edges: Table, role: str, name: str) -> Column | None:
        """Returns the "source" or the "target". If it is absent, a guess stands in, so that the search can go on."""
        column = _find_key_column(edges, role, name)
        if column is not None:
            return column
        guess = guess_end_column(role, node_tables=self.node_tables, edges=edges, options=self.options)
        advice = _advice_on_index(edges, guess)
        self._add_absent([edges], name=name, key=f"{role}_column", guess=guess, advice=advice)
        return guess

    def check_edge_options(self) -> None:
        """Adds a problem for each key about edges that cannot be followed."""
        options = self.options
        asked = {"directed": options.directed, "type_column": options.type_column, "bipartite": options.bipartite}
        if not self.edge_tables:
            for key in filter(asked.get, asked):
                self.problems.add(f"dataset.{key} is for an edge table. Give one in dataset.edges, or leave it out.")
        elif options.type_column and find_in_any(self.edge_tables, options.type_column) is None:
            self._add_absent(self.edge_tables, options.type_column, "type_column")
        if options.edge_time_column and options.edge_time_column != options.time_column:
            self._check_edge_time_column(options.edge_time_column)
        if options.directed and options.bipartite:
            self.problems.add("The edges of dataset.bipartite=true all go one way. Leave dataset.directed out.")

    def _check_edge_time_column(self, name: str) -> None:
        if not self.options.time_column or not self.edge_tables:
            self.problems.add(
                "dataset.edge_time_column needs an edge table, and the rows' times to compare with. "
                "Give dataset.edges and dataset.time_column, or leave it out."
            )
        elif find_in_any(self.edge_tables, name) is None:
            self._add_absent(self.edge_tables, name, "edge_time_column")

    def linking_columns(
        self, key: str, names: Sequence[str], reserved: Sequence[Column], training: bool
    ) -> list[Column]:
        """Returns the columns of `dataset.link_by` or `dataset.time_column`, which must be none of the reserved."""
        absent = [name for name in names if self._find_node_column(name) is None]
        if absent and not training:
            files = _files(self.node_tables)
            self.problems.add(f"{files} lacks the column of the model's dataset.{key}: {', '.join(absent)}. Add it.")
            return []
        columns = list(dict.fromkeys(self.listed_columns(key, names)))
        for column in columns:
            if column in reserved:
                self.problems.add(f"{column.place} holds the labels or the split. Take it out of dataset.{key}.")
        return columns

    def id_column(self, table: Table, mentioned_ids: pa.Array) -> Column | None:
        """Returns a node table's ids. If they are absent, a guess stands in, so that the search can go on."""
        name = self.options.id_column
        is_in_a_header = any(other.has_header and other.find(name) for other in self.node_tables)
        if is_in_a_header and not table.has_header and not is_position(name):
            column = _find_key_column(table, "id", name="id")  # the name is meant for the other table
        else:
            column = _find_key_column(table, "id", name)
        if column is not None:
            return column

        guess = guess_id_column(table, mentioned_ids)
        if is_in_a_header and guess is not None:
            self.problems.add(f"{table.file} has no column {name!r}, as another node table has. Rename {guess.name!r}.")
            return guess
        advice = _advice_on_index(table, guess)
        guess_is_convincing = guess is not None and is_usual_name(guess.name, "id")
        if table.header_row and table.index is None and not guess_is_convincing:
            advice += " If it has no header, set dataset.header=false."
        self._add_absent([table], name=name, key="id_column", guess=guess, advice=advice)
        return guess

    def check_ids_fit_edges(self, ids: Sequence[Column], mentioned_ids: pa.Array, ignored: Sequence[Column]) -> None:
        """Adds a problem if another column plainly has the ids that the edges name.

        If none has, nodes that only the edges name are no fault: they are the cold-start case.
        """
        total = len(mentioned_ids)
        listed_count = is_in(mentioned_ids, distinct_texts(ids)).sum()
        if listed_count == total:
            return
        shortfall = f"{ids[0].place} has {listed_count:,} of the {total:,} ids in {_files(self.edge_tables)}"

        others = [column for column in all_columns(self.node_tables) if column not in (*ids, *ignored)]
        rival, rival_count = column_with_most_ids(others, mentioned_ids)
        rival_has_far_more = rival_count > 2 * listed_count and rival_count > total / 2
        index = self.node_tables[0].index
        if rival is not None and (rival_count == total or rival_has_far_more):
            self.problems.add(
                f"{shortfall}, but column {rival.name!r} has {rival_count:,}. "
                f"Set {as_override('id_column', rival.name)}, or, if that is chance, add it to dataset.ignore.",
                id_column=rival.name,
                ignore=[*self.options.ignore, ids[0].name],
            )
        elif index is not None and is_in(mentioned_ids, index.cells).all():
            self.problems.add(
                f"{shortfall}, but the unnamed first column has them all. Name that column and set dataset.id_column "
                "to it, or, if that is chance, delete it."
            )

    def label_column(self) -> Column | None:
        """Returns the label column or None. In a lone table of two columns and no header, it is not the ids' one."""
        table = self.node_tables[0]
        is_bare_pair = len(self.node_tables) == 1 and not table.has_header and len(table.columns) == 2
        if is_bare_pair and self.options.label_column == "label":
            ids_come_second = self.options.id_column in ("1", "-1")
            return table.columns[0] if ids_come_second else table.columns[1]
        return self._find_node_column(self.options.label_column)

    def usable_label_column(self, taken: Sequence[Column]) -> Column | None:
        """Returns the label column if it can be predicted. If not, it adds a problem that names columns that can.

        Args:
            taken: The columns that have another role, and so are not suggested.
        """
        label = self.label_column()
        is_filled = label is not None and has_labels(label, self.options)
        if (
            label is not None
            and is_filled
            and (self.options.is_regression or not labels_all_differ(label, self.options))
        ):
            return label

        split = self._find_node_column(self.options.split_column)
        candidates = [] if self.options.is_regression else self._label_candidates(_present([*taken, label, split]))
        guess = guess_label_column(candidates)
        advice = ""
        if candidates and guess is None:
            advice = f" Columns with few values: {short_list(_names(candidates))}."

        if label is None:
            name = self.options.label_column
            self._add_absent(self.node_tables, name=name, key="label_column", guess=guess, advice=advice)
            return None
        if is_filled:
            cause = "every label differs, or nearly, so these are names or amounts and not classes"
            if NumericCells.of(label, self.options.missing_values).mostly_numbers:
                self.problems.add(
                    f"{label.place}: {cause}. To predict the amount, set dataset.task=regression. Otherwise, set "
                    f"dataset.label_column to the column to predict.{advice}"
                )
                return None
        else:
            cause = "no node has a label"
        self.problems.add(
            f"{label.place}: {cause}. Set dataset.label_column to the column to predict.{advice}",
            **_as_guesses("label_column", guess),
        )
        return None

    def optional_column(self, tables: Sequence[Table], role: str, name: str | None) -> Column | None:
        """Returns a column that may be absent, unless the user gave it another name than that of its role."""
        column = find_in_any(tables, name)
        if column is None and name is not None and name != role:
            self._add_absent(tables, name, f"{role}_column")
        return column

    def ignored_columns(self) -> list[Column]:
        """Returns the node columns in dataset.ignore. That list may also name the edges' columns."""
        of_edges = [name for name in self.options.ignore if find_in_any(self.edge_tables, name)]
        names = [name for name in self.options.ignore if self._find_node_column(name) or name not in of_edges]
        return self.listed_columns("ignore", names)

    def declared_kinds(self, no_features: Sequence[Column]) -> dict[str, KindKey]:
        """Returns, for each column whose kind the user has stated, the key that states it.

        Args:
            no_features: The columns that have another role, and so cannot be read as numbers or dates.
        """
        declared: dict[str, KindKey] = {}
        for key, names in self.options.names_by_kind.items():
            for column in self.listed_columns(key, names):
                first_key = declared.setdefault(column.name, key)
                if first_key != key:
                    self.problems.add(
                        f"{column.place} is in both dataset.{first_key} and dataset.{key}. Keep it in one of them."
                    )
                if key != "categorical" and column in no_features:
                    self.problems.add(
                        f"{column.place} holds the ids, the labels or the split, and dataset.{key} is for features. "
                        "Take it out of that list."
                    )
        if self.options.date_format and not (self.options.dates or self.options.time_column):
            self.problems.add(
                "dataset.date_format is for the columns in dataset.dates, which is empty. "
                "Name them, as in dataset.dates=[joined]."
            )
        return declared

    def listed_columns(self, key: str, names: Sequence[str]) -> list[Column]:
        """Returns the node columns that the list `dataset.<key>` names."""
        columns = []
        for name in names:
            column = self._find_node_column(name)
            if column is None:
                self._add_absent(self.node_tables, name, key)
            else:
                columns.append(column)
        return columns

    def _find_node_column(self, name: str | None) -> Column | None:
        if name is not None and name.startswith("-"):  # a position from the end counts in the last table
            return find_in_any(reversed(self.node_tables), name)
        return find_in_any(self.node_tables, name)

    def _label_candidates(self, taken: Sequence[Column]) -> list[Column]:
        columns = [column for column in all_columns(self.node_tables) if column not in taken]
        masks = columns_of(find_masks(columns))
        return [column for column in columns if column not in masks and may_be_classes(column)]

    def _add_absent(
        self, tables: Sequence[Table], name: str, key: str, guess: Column | None = None, advice: str = ""
    ) -> None:
        """Adds the problem that the tables lack the column `name`, which `dataset.<key>` asks for."""
        self.problems.add(
            f"{_files(tables)} has no column {name!r}; it has {_describe_columns(tables)}. Set dataset.{key}.{advice}",
            **_as_guesses(key, guess),
        )


def _find_key_column(table: Table, role: str, name: str) -> Column | None:
    """Returns the ids or an end. In a table without a header, the default name stands for the default position."""
    if table.has_header:
        return table.find(name)
    if is_position(name):
        position = int(name)
    elif name == role:
        position = _DEFAULT_POSITIONS[role]
    else:
        return table.find(name)
    if -len(table.columns) <= position < len(table.columns):
        return table.columns[position]
    return None


def _advice_on_index(table: Table, guess: Column | None) -> str:
    if table.index is not None and guess is None:
        return " Or give its unnamed first column that name."
    return ""


def _files(tables: Sequence[Table]) -> str:
    return " + ".join(table.file for table in tables)


def _describe_columns(tables: Sequence[Table]) -> str:
    columns = all_columns(tables)
    if not any(table.has_header for table in tables):
        return f"no header, and columns 0 to {len(columns) - 1}"
    if not columns:
        return "none"
    names = [repr(column.name[:_QUOTED_NAME_CHARACTERS]) for column in columns[:_MOST_COLUMNS_SHOWN]]
    if len(columns) > _MOST_COLUMNS_SHOWN:
        names.append("...")
    return ", ".join(names)


def _as_guesses(key: str, guess: Column | None) -> dict[str, OptionValue]:
    return {} if guess is None else {key: guess.name}


def _present(columns: Sequence[Column | None]) -> list[Column]:
    return [column for column in columns if column is not None]


def _name(column: Column | None) -> str | None:
    return None if column is None else column.name


def _names(columns: Sequence[Column]) -> list[str]:
    return [column.name for column in columns]
