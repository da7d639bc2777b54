"""Checks a fast path against the plain path, after the package's code has been edited.

A fast path, or a fused norm, may then still compute the old formula. So the trial first trains a few epochs both ways,
at its own depth and on its own graph, and the two models are compared.
"""

from dataclasses import replace

from torch import Tensor

from ...data import Graph
from ...kernels.allowance import allowing
from ...plan.signatures import uses
from ...plan.trial import Trial
from ..fitted import FittedMethod
from ..interface import Extras
from ..plain import fit_plainly
from .path import FastPath

_EPOCHS = 3
_LOGIT_TOLERANCE = 1e-3  # of how much the logits vary over the nodes
_ROUNDING = 1e-6  # of their size, since an oversmoothed model's hardly vary
_TINY_LR = 1e-6
_STEP_TOLERANCE = 0.01

_verdicts: dict[str, bool] = {}  # by a trial's key, which names the edited code too


def may_be_fast(graph: Graph, trial: Trial, path: FastPath | None, memory: float) -> bool:
    """Says whether the trial may use this path and the fused norms, because they agree with the plain path."""
    model = trial.method.model
    if path is None and not uses(model, "norm") and "dropout" not in model.options:
        return False  # it has nothing to fuse
    if path is None or not path.shares_work:
        return _agrees(graph, trial, path, memory)
    # One plain propagation takes longer than all the epochs of such a trial, so its seeds share one check.
    key = replace(trial, repeat=replace(trial.repeat, seed=0)).key
    if key not in _verdicts:
        _verdicts[key] = _agrees(graph, trial, path, memory)
    return _verdicts[key]


def _agrees(graph: Graph, trial: Trial, path: FastPath | None, memory: float) -> bool:
    graph = replace(graph, is_refit=True)  # so that the last epoch is kept, and not the best
    try:
        plain, fast = _fit_both_ways(graph, trial, path, memory, trial.method.train.lr)
        if _have_same_logits(plain, fast):
            return True
        # In a deep network, a few steps can magnify rounding until the logits differ. Tiny steps do not, but they
        # hardly move the logits either, so a wrong gradient would show only in the steps themselves.
        plain, fast = _fit_both_ways(graph, trial, path, memory, _TINY_LR)
        return _have_same_logits(plain, fast) and _took_same_steps(plain, fast)
    except Exception:  # if the fault is the trial's own, the plain path will meet it again and report it
        return False


def _fit_both_ways(
    graph: Graph, trial: Trial, path: FastPath | None, memory: float, lr: float
) -> tuple[FittedMethod, FittedMethod]:
    """Trains for a few epochs, and returns the model from the plain path and that from the fast one."""
    settings = replace(trial.method.train, epochs=_EPOCHS, lr=lr)
    short = replace(trial, method=replace(trial.method, train=settings))
    extras = Extras(state=True)
    with allowing(on_epoch=lambda *_: None):
        [(_, plain)] = fit_plainly(graph, [short], extras)
        with allowing(trusts_kernels=True):
            [(_, fast)] = path.fit(graph, [short], extras, memory) if path else fit_plainly(graph, [short], extras)
    if isinstance(plain, Exception):
        raise plain
    if isinstance(fast, Exception):
        raise fast
    return plain, fast


def _have_same_logits(plain: FittedMethod, fast: FittedMethod) -> bool:
    logits = plain.predict()
    allowed = _LOGIT_TOLERANCE * (logits - logits.mean(0)).norm() + _ROUNDING * logits.norm()
    return bool((fast.predict() - logits).norm() <= allowed)


def _took_same_steps(plain: FittedMethod, fast: FittedMethod) -> bool:
    """Compares each tensor of weights. Adam moves a weight by about the learning rate in each epoch."""
    if plain.state is None or fast.state is None:
        return False
    allowed = _STEP_TOLERANCE * _EPOCHS * _TINY_LR
    tensors = {name: value for name, value in fast.state.items() if isinstance(value, Tensor)}
    return all((value - plain.state[name]).abs().float().mean() <= allowed for name, value in tensors.items())
