"""Reads the section `for_relations` of experiment=auto, which adds methods for tables that are more than a graph."""

from collections.abc import Sequence
from typing import Any

from hydra.core.override_parser.types import Override
from omegaconf import DictConfig, ListConfig, OmegaConf

from ..plan import ADDED

SECTION = "for_relations"
_TABLE_READERS = ("pairnorm_exp.tabular.reading.files.read_files", "pairnorm_exp.tabular.reading.files.read_graph")
_KEYS = ("link_by", "directed", "type_column", "bipartite", "text", "time_column", "task")


def methods_for_relations(cfg: DictConfig, overrides: Sequence[Override]) -> list[str]:
    """Returns the methods to add to the config's own, which are none for plain tables or if the user names methods.

    Args:
        cfg: The config as its groups' options compose it.
        overrides: The user's, which are not yet in it.
    """
    given = {override.key_or_group: override for override in overrides}
    if "method" in given or cfg.dataset.get("_target_") not in _TABLE_READERS:
        return []

    def value_of(key: str) -> Any:
        """Returns the override's value, or else the config's. That of a sweep is an object that equals no default."""
        return given[key].value() if key in given else OmegaConf.select(cfg, key, default=ADDED.get(key))

    edges = value_of("dataset.edges")
    has_several_edge_tables = isinstance(edges, list | ListConfig) and len(edges) > 1
    if has_several_edge_tables or any(value_of(f"dataset.{key}") != ADDED[f"dataset.{key}"] for key in _KEYS):
        methods = value_of(f"{SECTION}.methods")
        return [methods] if isinstance(methods, str) else list(methods or ())
    return []
