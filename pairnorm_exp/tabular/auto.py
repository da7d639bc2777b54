"""Fits the members of `experiment=auto` to the data. They depend on its kind and size, and never on the clock."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from pydantic import ConfigDict, TypeAdapter

from ..errors import ConfigError, Note
from ..plan import ADDED, key_of, within
from ..plan.costs import batches_per_epoch
from ..plan.job import Job
from ..plan.moved import with_present_names
from ..plan.values import Count, Texts, checked

if TYPE_CHECKING:  # they import torch, and this file is needed while the config is composed
    from ..data.dataset import Dataset
    from ..study.datasets import Datasets

_TABLE_READERS = ("pairnorm_exp.tabular.reading.files.read_files", "pairnorm_exp.tabular.reading.files.read_graph")
_KEYS_BEYOND_A_GRAPH = ("link_by", "directed", "type_column", "bipartite", "text", "time_column", "task")
# These members read nothing else, or read edges only to spread the features.
_LEARN_FROM_FEATURES = ("trees_no_graph", "sgc_pairnorm", "sgc_pairnorm_pcfi")
_LEARN_FROM_EDGES = ("label_propagation",)
_FEW_CLASSES = 10  # each class needs trees of its own, so above this an MLP is the quicker


def is_more_than_a_graph(dataset: Mapping[str, Any]) -> bool:
    """Says whether these keys of `dataset` describe tables with relations, text, times or a number to predict."""
    if with_present_names(dataset.get("_target_")) not in _TABLE_READERS:
        return False
    edges = dataset.get("edges")
    has_several_edge_tables = isinstance(edges, list) and len(edges) > 1
    return has_several_edge_tables or any(
        dataset[key] != ADDED[f"dataset.{key}"] for key in _KEYS_BEYOND_A_GRAPH if key in dataset
    )


@dataclass(frozen=True)
class ForRelations:
    """The section `for_relations`, which adds methods for tables that are more than a graph."""

    methods: Texts = ()
    largest_size: dict[str, Count | None] | None = field(default_factory=dict)  # by the name of a method
    largest_size_for_both: Count | None = None  # of relation_trees and relation_mlp

    @classmethod
    def parse(cls, section: Any) -> "ForRelations":
        return checked(TypeAdapter(cls), section, "for_relations")

    def reason_to_leave_out(self, method: str, dataset: "Dataset") -> str | None:
        """Returns why the tables are too large for a method, or None."""
        size = len(dataset.y) + len(dataset.splits[0].train) * dataset.outputs
        limits = {"largest_size": (self.largest_size or {}).get(method)}
        slower_of_both = "relation_trees" if dataset.outputs > _FEW_CLASSES else "relation_mlp"
        if method == slower_of_both:
            limits["largest_size_for_both"] = self.largest_size_for_both
        for key, largest in limits.items():
            if largest is not None and size > largest:
                return f"the tables have the size {size:,}, which is above for_relations.{key}"
        return None


@dataclass(frozen=True)
class ForLargeGraphs:
    """The section `for_large_graphs`, which gives each method cheaper settings on a large graph."""

    __pydantic_config__ = ConfigDict(extra="forbid")

    from_nodes: Count | None
    steps: Count  # of a method that trains in batches
    overrides: dict[str, list[str]]  # by the name of the method

    def overrides_for(self, method: str, nodes: int, given: Sequence[str]) -> list[str]:
        """Returns the overrides that a method gets on a graph of this size.

        Args:
            given: the command's own overrides. A key that they set is left as it is.
        """
        if self.from_nodes is None or nodes < self.from_nodes or method not in self.overrides:
            return []
        lines = list(self.overrides[method])
        values = {key_of(line): line.partition("=")[2] for line in [*lines, *given]}
        batch_nodes = values.get("train.batch_nodes", "")
        if batch_nodes.isdecimal() and int(batch_nodes) > 0:
            epochs = math.ceil(self.steps / batches_per_epoch(nodes, int(batch_nodes)))
            lines.append(f"train.epochs={epochs}")
        given_keys = [key_of(line) for line in given]
        return [line for line in lines if not within(key_of(line), given_keys)]


def with_members_marked(jobs: Sequence[Job], datasets: "Datasets", has_relation_methods: bool) -> list[Job]:
    """Returns the jobs, with a reason on each member that has nothing to read, or is slow on tables of this size."""
    marked = []
    for job in jobs:
        method = job.names.get("method", "")
        dataset = datasets.get(job.parts()[0].config)
        reason = _what_is_not_there(method, dataset)
        if has_relation_methods:
            reason = reason or ForRelations.parse(job.auto["for_relations"]).reason_to_leave_out(method, dataset)
        marked.append(replace(job, left_out_for=reason) if job.config.ensemble else job)
    return marked


def _what_is_not_there(method: str, dataset: "Dataset") -> str | None:
    """Returns a clause if the dataset lacks all that the method learns from, and otherwise None."""
    nodes, width = dataset.features.shape
    if method in _LEARN_FROM_FEATURES and dataset.count_values(lambda x: x.isnan()) == nodes * width:
        return "there are no features to read"
    if method in _LEARN_FROM_EDGES and not dataset.edge_index.numel():
        return "there are no edges to read"
    return None


def with_settings_for_large_graphs(
    jobs: Sequence[Job],
    datasets: "Datasets",
    compose: Callable[[list[str]], Job],
    methods: Collection[str],
    tell: Callable[[Note], None],
) -> list[Job]:
    """Returns the jobs with the overrides that `for_large_graphs` has for them.

    Args:
        compose: returns the job for some overrides.
        methods: the options of the group `method`.
    """
    cheaper_jobs = []
    lines = []
    for job in jobs:
        section = checked(TypeAdapter(ForLargeGraphs), job.auto["for_large_graphs"], "for_large_graphs")
        for name in section.overrides:
            if methods and name not in methods:  # a job's saved config has no groups
                raise ConfigError(f"for_large_graphs.overrides.{name} names no method. pairnorm --help lists them.")
        method = job.names.get("method", "")
        nodes = len(datasets.get(job.parts()[0].config).y)
        added = section.overrides_for(method, nodes, given=job.overrides)
        if added and not job.left_out_for:
            lines.append(f"{method}: {' '.join(added)}")
        try:
            cheaper = compose([*job.overrides, *added]) if added else job
        except ConfigError as error:
            raise ConfigError(f"In for_large_graphs.overrides.{method}: {error}") from error
        cheaper_jobs.append(replace(cheaper, swept=job.swept, searched=job.searched, left_out_for=job.left_out_for))
    if lines:
        heading = "The graph is large, so these methods get cheaper settings:"
        advice = "To keep their usual settings, add for_large_graphs.from_nodes=null."
        tell("\n  ".join([heading, *dict.fromkeys(lines), advice]))
    return cheaper_jobs
