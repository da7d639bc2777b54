"""Full-batch training of any `model(x, graph)`, one trial at a time."""

import copy
import time
from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..data import Graph
from ..errors import Overflow
from ..kernels.simd import has_kernel
from ..plan.config import Training
from ..plan.trial import Trial
from . import stacked
from .build import build_model, seeded
from .interface import Cost, Fit, NotFinite, Outcomes, Resources, Shape, State
from .metrics import validation_score

_GPU_CHECK_EVERY = 50  # epochs between two looks at the device's flags


def train(graph: Graph, trials: Sequence[Trial], resources: Resources) -> Outcomes:
    def fit(model: Any, trial: Trial) -> Fit:
        if not (has_kernel(graph.edge_weight) and stacked.takes(model)):
            return fit_module(model, graph.x, graph, trial.train, trial.select_by, resources)
        best_epoch = stacked.fit(model, graph, trial.train, trial.select_by)
        with torch.no_grad():
            now = _evaluator(model, graph.x, graph, resources)()
        return Fit(now["logits"], best_epoch, now.get("representation"), state=model.state_dict())

    return one_by_one(graph, trials, fit)


def one_by_one(graph: Graph, trials: Sequence[Trial], fit: Callable[[Any, Trial], Fit]) -> Outcomes:
    for trial in trials:
        start = time.perf_counter()
        outcome: Fit | Exception
        try:
            with seeded(trial.inputs.seed):
                outcome = fit(build_model(trial, graph.x.shape[1], graph.num_classes).to(graph.x.device), trial)
            outcome.seconds = time.perf_counter() - start
        except Exception as error:  # one trial's failure must not cost the others
            outcome = error
        yield trial, outcome


def fit_module(
    model: nn.Module, x: Tensor, graph: Graph, settings: Training, select_by: str, resources: Resources
) -> Fit:
    """Adam on the train nodes, validation after every epoch. The first best epoch wins."""
    groups: Any = getattr(model, "parameter_groups", model.parameters)()
    optimizer = torch.optim.Adam(groups, lr=settings.lr, weight_decay=settings.weight_decay, fused=True)
    train_labels, val_labels = graph.y[graph.train], graph.y[graph.val]
    evaluate = _evaluator(model, x, graph, resources)

    # The bookkeeping stays on the device, so that a GPU is never waited for between epochs.
    best: dict[str, Tensor] = {}
    state: State | None = None
    best_score = torch.tensor(-torch.inf, dtype=torch.float64, device=x.device)
    best_epoch = torch.tensor(0, device=x.device)
    running, broken = torch.tensor(True, device=x.device), torch.tensor(False, device=x.device)
    for epoch in range(1, settings.epochs + 1):
        model.train()
        optimizer.zero_grad()
        loss = F.cross_entropy(model(x, graph)[graph.train], train_labels)
        loss.backward()
        optimizer.step()
        with torch.no_grad():
            now = evaluate()
            val_logits = now["logits"][graph.val]
            broken |= running & ~(loss + val_logits.sum()).isfinite()
            score = validation_score(select_by, val_logits, val_labels)
            better = running & (score > best_score)
            best = {name: new.where(better, best.get(name, new)) for name, new in now.items()}
            if resources.keep_state and better:
                state = copy.deepcopy(model.state_dict())
            best_score, best_epoch = score.where(better, best_score), best_epoch.masked_fill(better, epoch)
            if settings.patience is not None:
                running &= epoch - best_epoch < settings.patience
        if (x.is_cpu or epoch % _GPU_CHECK_EVERY == 0) and (broken or not running):
            break
    if broken:
        raise NotFinite
    if not all(state["exp_avg_sq"].isfinite().all() for state in optimizer.state.values()):
        raise Overflow
    if state and not all(isinstance(one, Tensor) for one in state.values()):
        state = None  # it would take a pickle
    return Fit(best["logits"], int(best_epoch), best.get("representation"), state=state)


def _evaluator(model: nn.Module, x: Tensor, graph: Graph, resources: Resources) -> Callable[[], dict[str, Tensor]]:
    head_input: dict[str, Any] = {}
    if resources.keep_representation and isinstance(head := getattr(model, "head", None), nn.Module):
        head.register_forward_pre_hook(lambda _, args: head_input.update(value=args[0]))

    def evaluate() -> dict[str, Tensor]:
        now = {"logits": model.eval()(x, graph)}
        if resources.keep_representation:
            seen = head_input.get("value", now["logits"])
            now["representation"] = seen if isinstance(seen, Tensor) else graph.x
        return now

    return evaluate


def predict(model: nn.Module, state: State, graph: Graph) -> Tensor:
    model.load_state_dict(state)
    return model.eval()(graph.x, graph)


def cost(shape: Shape, trial: Trial, sample: nn.Module) -> Cost:
    options = trial.model.options
    width = options.get("hidden", shape.features if trial.model.built_in else 64)
    width = width if isinstance(width, int) else 64
    attends = 1.8 if "heads" in options else 1
    per_layer = attends * (shape.nodes * width * (min(width, 512) / 8e9 + 2e-9) + shape.entries * width * 3e-10)
    first = shape.nonzeros * width * (3e-10 if shape.nonzeros < shape.nodes * shape.features else 1.5e-10)
    epochs = min(trial.train.epochs, 4 * (trial.train.patience or trial.train.epochs))
    saved = attends * shape.nodes * width * (3 * trial.depth + 6) + 2 * min(
        shape.nonzeros * 4, shape.nodes * shape.features
    )
    weights = 4 * width * (shape.features + width * trial.depth) if "hidden" in options else 0
    # Without kernels, autograd keeps each step between two layers and, under attention, two rows per edge. A dropout
    # mask passes through three tensors of 64-bit numbers.
    per_edge = (2 * width + 8 * options["heads"]) if isinstance(options.get("heads"), int) else 0
    plain = trial.depth * (5 * shape.nodes * width + shape.entries * per_edge) + 8 * shape.nodes * shape.features
    seconds = epochs * (1e-3 + first + max(trial.depth - 1.5, 0) * per_layer)
    return Cost(seconds, 4 * (saved + weights), 4 * (plain + weights))
