"""Knows the `_target_`s that have moved since a release. Stored files and the keys of trials have their first names."""

from typing import Any

_PRESENT_NAMES = {
    "pairnorm_exp.data.files.read_files": "pairnorm_exp.tabular.reading.files.read_files",
    "pairnorm_exp.data.files.read_graph": "pairnorm_exp.tabular.reading.files.read_graph",
    "pairnorm_exp.data.impute.feature_propagation": "pairnorm_exp.data.diffusion.feature_propagation",
    "pairnorm_exp.data.impute.fisf": "pairnorm_exp.data.diffusion.fisf",
    "pairnorm_exp.data.impute.pcfi": "pairnorm_exp.data.diffusion.pcfi",
    "pairnorm_exp.train.methods.label_gnn.LabelGNN": "pairnorm_exp.tabular.methods.label_gnn.LabelGNN",
    "pairnorm_exp.train.methods.relation_mlp.RelationMLP": "pairnorm_exp.tabular.methods.relation_mlp.RelationMLP",
    "pairnorm_exp.train.methods.relation_trees.RelationTrees": (
        "pairnorm_exp.tabular.methods.relation_trees.RelationTrees"
    ),
    "pairnorm_exp.train.methods.trees.Trees": "pairnorm_exp.tabular.methods.trees.Trees",
}
_FIRST_NAMES = {present: first for first, present in _PRESENT_NAMES.items()}


def first_name(target: str) -> str:
    """Returns the name under which a target was first released."""
    return _FIRST_NAMES.get(target, target)


def with_present_names(stored: Any) -> Any:
    """Returns the content of a stored JSON or YAML file with each moved target under its present name."""
    if isinstance(stored, dict):
        return {key: with_present_names(value) for key, value in stored.items()}
    if isinstance(stored, list):
        return [with_present_names(value) for value in stored]
    return _PRESENT_NAMES.get(stored, stored) if isinstance(stored, str) else stored
