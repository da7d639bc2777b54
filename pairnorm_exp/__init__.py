"""Depth sweeps for graph neural networks. Names load on first use, so this import is torch-free."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .cli.api import run
    from .cli.diagnose import diagnose, plot_layers
    from .cli.estimator import NodeClassifier, NodeRegressor
    from .cli.saved import load_run
    from .errors import PairNormError, PairNormWarning
    from .measures.smoothness import (
        col_diff,
        dirichlet_energy,
        effective_rank,
        mean_average_distance,
        numerical_rank,
        row_diff,
        tpsd,
    )
    from .nn.norms import PairNorm, PairNormSCS, PairNormSI

__all__ = [
    "NodeClassifier",
    "NodeRegressor",
    "PairNorm",
    "PairNormError",
    "PairNormSCS",
    "PairNormSI",
    "PairNormWarning",
    "col_diff",
    "diagnose",
    "dirichlet_energy",
    "effective_rank",
    "load_run",
    "mean_average_distance",
    "numerical_rank",
    "plot_layers",
    "row_diff",
    "run",
    "tpsd",
]
_HOMES = {
    "NodeClassifier": "cli.estimator",
    "NodeRegressor": "cli.estimator",
    "PairNorm": "nn",
    "PairNormError": "errors",
    "PairNormSCS": "nn",
    "PairNormSI": "nn",
    "PairNormWarning": "errors",
    "col_diff": "measures.smoothness",
    "diagnose": "cli.diagnose",
    "dirichlet_energy": "measures.smoothness",
    "effective_rank": "measures.smoothness",
    "load_run": "cli.saved",
    "mean_average_distance": "measures.smoothness",
    "numerical_rank": "measures.smoothness",
    "plot_layers": "cli.diagnose",
    "row_diff": "measures.smoothness",
    "run": "cli.api",
    "tpsd": "measures.smoothness",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)
