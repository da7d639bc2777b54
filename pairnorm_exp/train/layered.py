"""Full-batch training of any `model(x, graph)`, one trial at a time."""

import copy
import time
from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..data import Graph
from ..data.matrix import Matrix
from ..errors import Overflow
from ..kernels import cores
from ..kernels.simd import has_kernel
from ..measures.scores import curve_point, validation_score
from ..nn.promises import promises_of
from ..plan.config import Training
from ..plan.trial import Trial
from . import costs
from .build import build_model, seeded
from .fast import stacked
from .interface import Cost, Fit, NotFinite, Outcomes, Resources, Shape, State

_GPU_CHECK_EVERY = 50  # epochs between two looks at the device's flags


def train(graph: Graph, trials: Sequence[Trial], resources: Resources) -> Outcomes:
    def fit(model: Any, trial: Trial) -> Fit:
        if not (has_kernel(graph.edge_weight) and stacked.takes(model, trial.train)):
            return fit_module(model, graph, trial.train, trial.select_by, resources)
        history: list[list[float]] = []
        best_epoch = stacked.fit(model, graph, trial.train, trial.select_by, history if resources.diagnose else None)
        with torch.no_grad():
            now = _evaluator(model, graph, resources)()
        return Fit(now["logits"], best_epoch, now.get("representation"), state=model.state_dict(), history=history)

    return one_by_one(graph, trials, fit)


def one_by_one(graph: Graph, trials: Sequence[Trial], fit: Callable[[Any, Trial], Fit]) -> Outcomes:
    for trial in trials:
        start = time.perf_counter()
        outcome: Fit | Exception
        try:
            with seeded(trial.inputs.seed):
                model = build_model(trial, graph.num_features, graph.num_classes, graph)
                outcome = fit(model.to(graph.device), trial)
                del model
            outcome.seconds = time.perf_counter() - start
        except Exception as error:  # one trial's failure must not cost the others
            outcome = error
        yield trial, outcome


def fit_module(model: nn.Module, graph: Graph, settings: Training, select_by: str, resources: Resources) -> Fit:
    """Adam on the train nodes, validation after every epoch. The first best epoch wins."""
    groups: Any = getattr(model, "parameter_groups", model.parameters)()
    optimizer = torch.optim.Adam(groups, lr=settings.lr, weight_decay=settings.weight_decay, fused=True)
    train_labels, val_labels = graph.y[graph.train], graph.y[graph.val]
    x, device, evaluate = model_input(model, graph), graph.device, _evaluator(model, graph, resources)

    # The bookkeeping stays on the device, so that a GPU is never waited for between epochs.
    best: dict[str, Tensor] = {}
    state: State | None = None
    points: list[Tensor] = []
    best_score = torch.tensor(-torch.inf, dtype=torch.float64, device=device)
    best_epoch = torch.tensor(0, device=device)
    running, broken = torch.tensor(True, device=device), torch.tensor(False, device=device)
    for epoch in range(1, settings.epochs + 1):
        cores.check()
        model.train()
        optimizer.zero_grad()
        if not isinstance(logits := model(x, graph), Tensor):
            raise TypeError(f"forward has to return the logits alone, not a {type(logits).__name__}")
        loss = F.cross_entropy(logits[graph.train], train_labels, label_smoothing=settings.label_smoothing)
        del logits
        loss.backward()
        optimizer.step()
        with torch.no_grad():
            now = evaluate()
            val_logits = now["logits"][graph.val]
            broken |= running & ~(loss + val_logits.sum()).isfinite()
            score = validation_score(select_by, val_logits, val_labels)
            points += [curve_point(loss, val_logits, val_labels)] if resources.diagnose else []
            better = running & (score > best_score)
            best = {name: new.where(better, best.get(name, new)) for name, new in now.items()}
            if resources.keep_state and better:
                state = copy.deepcopy(model.state_dict())
            best_score, best_epoch = score.where(better, best_score), best_epoch.masked_fill(better, epoch)
            if settings.patience is not None:
                running &= epoch - best_epoch < settings.patience
        if (device.type == "cpu" or epoch % _GPU_CHECK_EVERY == 0) and (broken or not running):
            break
    if broken:
        raise NotFinite
    if not all(state["exp_avg_sq"].isfinite().all() for state in optimizer.state.values()):
        raise Overflow
    if state and not all(isinstance(one, Tensor) for one in state.values()):
        state = None  # it would take a pickle
    history = [point.tolist() for point in points[: int(best_epoch) + (settings.patience or settings.epochs)]]
    return Fit(best["logits"], int(best_epoch), best.get("representation"), state=state, history=history)


def model_input(model: nn.Module, graph: Graph) -> Matrix:
    return graph.features if promises_of(model).sparse_input else graph.x


def _evaluator(model: nn.Module, graph: Graph, resources: Resources) -> Callable[[], dict[str, Tensor]]:
    head_input: dict[str, Any] = {}
    if resources.keep_representation and isinstance(head := getattr(model, "head", None), nn.Module):
        head.register_forward_pre_hook(lambda _, args: head_input.update(value=args[0]))

    def evaluate() -> dict[str, Tensor]:
        now = {"logits": model.eval()(model_input(model, graph), graph)}
        if resources.keep_representation:
            seen = head_input.get("value", now["logits"])
            now["representation"] = seen if isinstance(seen, Tensor) else graph.x
        return now

    return evaluate


def predict(model: nn.Module, state: State, graph: Graph) -> Tensor:
    model.load_state_dict(state)
    return model.eval()(model_input(model, graph), graph)


def cost(shape: Shape, trial: Trial, sample: Any) -> Cost:
    if stacked.takes(sample, trial.train):
        return stacked.cost(shape, trial, sample)
    return costs.of_network(shape, trial, sample)
