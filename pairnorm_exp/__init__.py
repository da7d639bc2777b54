"""Depth sweeps for graph neural networks. Names load on first use, so this import is torch-free."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .app.api import run
    from .app.saved import load_run
    from .errors import PairNormError
    from .measures.smoothness import col_diff, dirichlet_energy, effective_rank, mean_average_distance, row_diff, tpsd
    from .nn.norms import PairNorm, PairNormSCS, PairNormSI

__all__ = [
    "PairNorm",
    "PairNormError",
    "PairNormSCS",
    "PairNormSI",
    "col_diff",
    "dirichlet_energy",
    "effective_rank",
    "load_run",
    "mean_average_distance",
    "row_diff",
    "run",
    "tpsd",
]
_HOMES = {
    "run": "app.api",
    "load_run": "app.saved",
    "PairNormError": "errors",
    "PairNorm": "nn",
    "PairNormSI": "nn",
    "PairNormSCS": "nn",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES.get(name, 'measures.smoothness')}", __name__), name)
