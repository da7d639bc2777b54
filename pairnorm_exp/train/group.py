"""Fits a group of trials, on a fast path or on the plain one."""

from collections.abc import Sequence

from ..data import Graph
from ..kernels.allowance import allowing
from ..plan import numerics
from ..plan.trial import Trial
from .fast.path import FastPath
from .fitted import Outcomes, check_features
from .interface import Extras


def fit_group(graph: Graph, trials: Sequence[Trial], path: FastPath | None, extras: Extras, memory: float) -> Outcomes:
    """Yields each trial as it ends, with its fitted model or with the exception that failed it.

    Args:
        trials: they differ in depth and scale only.
        path: the fast path that has taken them, if any. With edited code, each trial checks it first.
        memory: the bytes that they may use beside the graph.
    """
    check_features(trials[0], graph)
    if numerics.is_as_recorded():
        yield from _fit(graph, trials, path, extras, memory)
        return
    from .fast.agreement import may_be_fast

    may_check = not numerics.loop_is_edited()
    checked = [trial for trial in trials if may_check and may_be_fast(graph, trial, path, memory)]
    if checked:
        with allowing(trusts_kernels=True):
            yield from _fit(graph, checked, path, extras, memory)
    if len(checked) < len(trials):
        yield from _fit(graph, [trial for trial in trials if trial not in checked], None, extras, memory)


def _fit(graph: Graph, trials: Sequence[Trial], path: FastPath | None, extras: Extras, memory: float) -> Outcomes:
    if path is not None:
        return path.fit(graph, trials, extras, memory)
    from .plain import fit_plainly

    return fit_plainly(graph, trials, extras)
