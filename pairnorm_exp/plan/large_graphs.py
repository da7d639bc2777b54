"""The section `for_large_graphs` of experiment=auto, which gives each method cheaper settings on a large graph."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import ConfigDict, TypeAdapter

from ..errors import ConfigError
from . import key_of, within
from .values import Count, checked

SECTION = "for_large_graphs"


@dataclass(frozen=True)
class ForLargeGraphs:
    """The keys of the section. The settings depend on the graph's size alone, and never on the clock."""

    __pydantic_config__ = ConfigDict(extra="forbid")

    from_nodes: Count | None
    steps: Count  # of a method that trains in batches
    overrides: dict[str, list[str]]  # by the name of the method

    @classmethod
    def parse(cls, section: Any, methods: Sequence[str]) -> "ForLargeGraphs":
        """Checks the section. `methods` are the options of the group `method`."""
        parsed = checked(TypeAdapter(cls), section, SECTION)
        for name in parsed.overrides:
            if methods and name not in methods:  # a job's saved config has no groups
                raise ConfigError(f"{SECTION}.overrides.{name} names no method. pairnorm --help lists them.")
        return parsed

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


def batches_per_epoch(nodes: int, batch_nodes: int) -> int:
    """Returns how many batches it takes to add up to the graph's nodes."""
    return math.ceil(nodes / batch_nodes)
