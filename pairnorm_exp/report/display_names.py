"""Gives methods and datasets the names that a paper prints, such as "GCN + PairNorm-SI" for `gcn_pairnorm_si`."""

from collections.abc import Iterator
from dataclasses import replace

from ..study.select.results import Results
from .naming import NAMED_KEYS, method_name, shown, traits, without_spaces

_DATASETS = {
    "actor": "Actor",
    "amazon_ratings": "Amazon-ratings",
    "chameleon_filtered": "Chameleon (filtered)",
    "citeseer": "CiteSeer",
    "coauthor_cs": "Coauthor CS",
    "computers": "Computers",
    "cora": "Cora",
    "minesweeper": "Minesweeper",
    "photo": "Photo",
    "pubmed": "PubMed",
    "questions": "Questions",
    "roman_empire": "Roman-empire",
    "squirrel_filtered": "Squirrel (filtered)",
    "synthetic": "Synthetic",
    "texas": "Texas",
    "tolokers": "Tolokers",
}
_MODELS = {
    "appnp": "APPNP",
    "dagnn": "DAGNN",
    "deepwalk": "DeepWalk",
    "dgi": "DGI",
    "ensemble": "Ensemble",
    "g2": "G2",
    "gat": "GAT",
    "gcn": "GCN",
    "gcnii": "GCNII",
    "gmnn": "GMNN",
    "gprgnn": "GPR-GNN",
    "iterative": "Iterative classification",
    "label_gnn": "Label GNN",
    "label_propagation": "Label propagation",
    "mlp": "MLP",
    "relation_mlp": "Relation MLP",
    "relation_trees": "Relation trees",
    "sage": "GraphSAGE",
    "sgc": "SGC",
    "trees": "Boosted trees",
    "tuned_gat": "Tuned GAT",
    "tuned_gcn": "Tuned GCN",
    "tuned_sage": "Tuned GraphSAGE",
}
_NORMS = {
    "batchnorm": "BatchNorm",
    "contranorm": "ContraNorm",
    "dgn": "DGN",
    "graphnormv2": "GraphNormv2",
    "layernorm": "LayerNorm",
    "meannorm": "MeanNorm",
    "nodenorm": "NodeNorm",
    "pairnorm": "PairNorm",
    "pairnorm_scs": "PairNorm-SCS",
    "pairnorm_si": "PairNorm-SI",
}
_FILLINGS = {"feature_propagation": "FP", "fisf": "FISF", "pcfi": "PCFI"}
_FURTHER_METHODS = {
    "auto": "Auto",
    "gat_pairnorm_si": "GAT + PairNorm-SI",
    **{f"gcn_{norm}": f"GCN + {name}" for norm, name in _NORMS.items()},
    "gcn_dropedge": "GCN + DropEdge",
    "gcn_fp": "GCN + FP",
    "gcn_jk": "GCN + JK",
    "gcn_pcfi": "GCN + PCFI",
    "gcn_residual": "Residual GCN",
    "gcn_residual_pairnorm": "Residual GCN + PairNorm",
    "gcn3": "3-layer GCN",
    "gcn3_fisf": "3-layer GCN + FISF",
    "gcn3_fp": "3-layer GCN + FP",
    "gcn3_pcfi": "3-layer GCN + PCFI",
    "label_gnn_deep": "Deep label GNN",
    "sgc_dgn": "SGC + DGN",
    "sgc_fp": "SGC + FP",
    "sgc_pairnorm": "SGC + PairNorm",
    "sgc_pairnorm_fisf": "SGC + PairNorm + FISF",
    "sgc_pairnorm_fp": "SGC + PairNorm + FP",
    "sgc_pairnorm_mean": "SGC + PairNorm + mean",
    "sgc_pairnorm_neighbor_mean": "SGC + PairNorm + neighbour mean",
    "sgc_pairnorm_pcfi": "SGC + PairNorm + PCFI",
    "trees_no_graph": "Boosted trees, no graph",
    "tuned": "Tuned GNN",
    "tuned_pairnorm": "Tuned GNN + PairNorm",
}
BUILT_IN_NAMES = _DATASETS | _MODELS | _NORMS | _FILLINGS | _FURTHER_METHODS


def with_display_names(results: Results) -> Results:
    """Returns the results with the built-in display names and those of `report.names`.

    If two things would get the same name, each gets its typed name in brackets too, so that they stay apart.
    """
    given = {without_spaces(typed): name for typed, name in results.report.names.items()}
    displayed = replace(results, display_names=BUILT_IN_NAMES | given)

    typed_by_name: dict[tuple[str, str], set[str]] = {}
    for (kind, typed), (_, name) in zip(_names(results), _names(displayed), strict=True):
        typed_by_name.setdefault((kind, name), set()).add(typed)
    told_apart: dict[str, str] = {}
    for (_, name), all_typed in typed_by_name.items():
        if len(all_typed) > 1:
            told_apart |= {without_spaces(typed): f"{name} ({typed})" for typed in all_typed}
    return replace(results, display_names={**displayed.display_names, **told_apart})


def unused_name_warnings(results: Results) -> Iterator[str]:
    """Yields a warning for each key of `report.names` that names nothing here, and so may be mistyped."""
    typed_names = list(dict.fromkeys(typed for _, typed in _names(results)))
    known = {*map(without_spaces, typed_names), *BUILT_IN_NAMES, results.report.x, results.report.y}
    for typed in results.report.names:
        if without_spaces(typed) not in known:
            yield f"Warning: report.names has {typed}, which is none of these: {', '.join(typed_names)}."


def _names(results: Results) -> Iterator[tuple[str, str]]:
    """Yields (kind, name) for every name that the cells show."""
    for cell in results.cells:
        yield "row", method_name(cell.fixed, results)
        yield from traits(cell.fixed, results).items()
        for key in NAMED_KEYS:
            if isinstance(cell.fixed.get(key), str):
                yield f"option of {key}", shown(cell.fixed[key], results)
