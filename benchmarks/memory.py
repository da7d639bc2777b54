"""Sets the forecast beside the peak of a whole run, for every model, norm and filling. It fails if a peak is higher."""

from argparse import Namespace
from typing import Any

import torch
from torch_geometric.data import Data

from pairnorm_exp.cli.api import compose_jobs
from pairnorm_exp.data.synthetic import citation_graph
from pairnorm_exp.plan import CONF
from pairnorm_exp.plan.costs import GIB
from pairnorm_exp.study.datasets import Datasets
from pairnorm_exp.study.planning import plan_trials

from .isolation import run_isolated, run_quietly

NODES = 40_000
FEATURES = 500
CLASSES = 10
DEGREE = 12
EPOCHS = 6
_WORDS = 20  # the non-zero features of a node, where they are sparse
_NORM = "norm=pairnorm"  # unless a case names another
_SPLIT = ["dataset.split=random", "dataset.fractions=[0.1,0.1]"]
_DEEP = ["model=gcn", "depth=16"]
_IN_BATCHES = "train.batch_nodes=4000"
_OPTIONS = {"deepwalk": ["depth=2", "model.walks=1"], "dgi": ["depth=1"], "trees": ["depth=4"]}
_OPTIONS |= {f"tuned_{name}": ["depth=4"] for name in ("gcn", "sage", "gat")}


def _choices(group: str) -> list[str]:
    return sorted(path.stem for path in (CONF / group).glob("*.yaml") if path.stem not in ("custom", "recipe"))


def _cases() -> list[tuple[str, list[str]]]:
    """Returns each case's overrides, after the name of its graph."""
    sparse = [
        *([f"model={name}", *_OPTIONS.get(name, ["depth=16"])] for name in _choices("model")),
        *([*_DEEP, f"norm={name}"] for name in _choices("norm") if name not in ("pairnorm", "contranorm")),
        ["model=gcn", "depth=3", "norm=contranorm", "train.epochs=1"],
        *(["model=sgc", "depth=4", f"norm={name}"] for name in ("pairnorm_si", "batchnorm", "dgn")),
        *(["model=gcn", "depth=2", f"impute={name}"] for name in _choices("impute")),
        *([*_DEEP, f"model.{option}"] for option in ("jumping_knowledge=cat", "drop_edge=0.5", "residual=1")),
        *([*_DEEP, f"model.{option}"] for option in ("initial_residual=0.1", "linear_residual=true")),
        *([f"model={name}", "depth=8", "train.label_smoothing=0.1"] for name in ("sgc", "gcn")),
        *([f"model={name}", "depth=8", "diagnose=true"] for name in ("sgc", "gcn", "gat")),
        ["model=gcn", "depth=4", "model.jumping_knowledge=lstm"],
        ["model=gat", "depth=16", "model.heads=8"],
        ["model=gcn", "depth=2", "missing_pattern=entries"],
        ["model=gcn", "depth=2", "missing_pattern=by_value"],
        *([f"model={name}", "depth=8", "missing_pattern=test_only"] for name in ("sgc", "gcn")),
        ["model=gcn", "depth=8", "train.penalty._target_=pairnorm_exp.train.penalties.dirichlet_energy"],
        ["model=sgc", "depth=16", "measure=true"],
        *([f"model={name}", "depth=16", _IN_BATCHES] for name in ("gcn", "gat", "sage", "sgc")),
        [*_DEEP, "model.jumping_knowledge=cat", _IN_BATCHES],
        ["model=label_gnn", "depth=16", _IN_BATCHES],
        ["model=gcn", "depth=4", "model.hidden=512"],
    ]
    dense = [[f"model={name}", "depth=4"] for name in ("sgc", "gcn", "sage", "trees", "label_gnn")]
    return [
        *(("sparse", case) for case in sparse),
        *(("dense", case) for case in dense),
        ("100,000 × 5,000", ["model=gcn", "depth=2", "memory_gb=2"]),
        ("synthetic", ["model=gcn", "depth=1000", "dataset.num_nodes=2708"]),
    ]


def _data(graph: str) -> Any:
    if graph == "synthetic":
        return None
    nodes, features = (NODES, FEATURES) if graph in ("sparse", "dense") else (100_000, 5_000)
    made = citation_graph(nodes, CLASSES, CLASSES, DEGREE)
    generator = torch.Generator().manual_seed(0)
    if graph == "dense":
        return Data(torch.rand(nodes, features, generator=generator), made.edge_index, y=made.y)
    places = [
        torch.arange(nodes).repeat_interleave(_WORDS),
        torch.randint(features, (nodes * _WORDS,), generator=generator),
    ]
    x = torch.sparse_coo_tensor(
        torch.stack(places), torch.ones(nodes * _WORDS), (nodes, features), check_invariants=True
    )
    return Data(x.coalesce(), made.edge_index, y=made.y)


def _measure(graph: str, overrides: list[str]) -> float:
    """Runs one case, and returns its forecast in GiB."""
    data = _data(graph)
    trials = plan_trials(compose_jobs(overrides, data is not None), Datasets(data))
    run_quietly(overrides, data)
    return trials[0].expected.peak / GIB


def main(args: Namespace) -> None:
    print(f"{NODES:,} nodes of mean degree {DEGREE}, {FEATURES} features, half missing, {EPOCHS} epochs.\n")
    print("| features | overrides | forecast, GiB | peak, GiB |\n|---|---|--:|--:|", flush=True)
    over = []
    for graph, case in _cases():
        if args.models and not any(word in " ".join([graph, *case]) for word in args.models):
            continue
        common = [
            "memory_gb=16",
            "missing_rate=0.5",
            "threads=1",
            "device=cpu",
            f"train.epochs={args.epochs or EPOCHS}",
        ]
        forecast, peak = run_isolated(_measure, graph, [*common, *_SPLIT, _NORM, *case])
        print(f"| {graph} | `{' '.join(case)}` | {forecast:.2f} | {peak:.2f} |", flush=True)
        if peak > forecast:
            over.append(case)
    if over:
        raise SystemExit(f"Above the forecast: {over}")
