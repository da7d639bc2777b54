"""How training changes the weights: the optimizer, its schedule, and the clipping of gradients."""

import inspect
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.lr_scheduler import ReduceLROnPlateau

from ..data.target import Target
from ..errors import ConfigError, PairNormError, described, one_line
from ..plan import targets
from ..plan.component import Component
from ..plan.config import Training

_LENGTH_ARGUMENTS = ("T_max", "total_steps")  # by which torch's schedules ask for the number of epochs


class Descent:
    """The gradient descent of one model: its optimizer, with any schedule and clipping.

    Args:
        extra_parameters: the loss's and the penalty's own parameters, which are trained beside the model's.
        usual_optimizer, usual_clip_norm: these hold unless the settings name others.
    """

    def __init__(
        self,
        model: nn.Module,
        settings: Training,
        extra_parameters: Iterable[nn.Parameter] = (),
        usual_optimizer: Callable[..., torch.optim.Optimizer] = torch.optim.Adam,
        usual_clip_norm: float | None = None,
    ) -> None:
        groups: Any = getattr(model, "parameter_groups", model.parameters)()
        if settings.optimizer:
            self.optimizer = _optimizer(groups, settings.optimizer, settings)
        else:
            self.optimizer = usual_optimizer(groups, lr=settings.lr, weight_decay=settings.weight_decay, fused=True)
        extra_parameters = list(extra_parameters)
        if extra_parameters:
            self.optimizer.add_param_group({"params": extra_parameters})
        self.schedule = _schedule(self.optimizer, settings.schedule, settings.epochs) if settings.schedule else None
        self.clip_norm = settings.clip_norm or usual_clip_norm
        closure = inspect.signature(self.optimizer.step).parameters.get("closure")
        self.needs_closure = closure is not None and closure.default is closure.empty  # as L-BFGS does

    def step(self, objective: Callable[[], Tensor]) -> Tensor:
        """Changes the weights once, and returns the objective's value from before that."""

        def loss_with_gradients() -> Any:
            self.optimizer.zero_grad()
            loss = objective()
            loss.backward()
            if self.clip_norm:
                weights = [weight for group in self.optimizer.param_groups for weight in group["params"]]
                nn.utils.clip_grad_norm_(weights, self.clip_norm)
            return loss.detach()

        if self.needs_closure:
            return torch.as_tensor(self.optimizer.step(loss_with_gradients))
        loss = loss_with_gradients()
        self.optimizer.step()
        return loss

    def watch_for_plateau(self, val_logits: Tensor, val_labels: Tensor, score: Tensor, target: Target) -> None:
        """Shows a schedule that waits for a plateau the validation loss or, if its mode is `max`, the score."""
        if isinstance(self.schedule, ReduceLROnPlateau):
            watched = score if self.schedule.mode == "max" else target.loss(val_logits, val_labels)
            self.schedule.step(float(watched))

    def end_epoch(self) -> None:
        """Advances any schedule that goes by the number of epochs."""
        if self.schedule is not None and not isinstance(self.schedule, ReduceLROnPlateau):
            self.schedule.step()

    def largest_square(self) -> Tensor:
        """Returns the largest squared gradient that the optimizer keeps. Once it overflows, its weight is stuck."""
        squares = [state["exp_avg_sq"] for state in self.optimizer.state.values() if "exp_avg_sq" in state]
        largest = [square.max() for square in squares if square.numel()]
        return torch.stack(largest).max() if largest else torch.zeros(())


def _optimizer(groups: Any, plug_in: Component, settings: Training) -> torch.optim.Optimizer:
    shared = {"lr": settings.lr, "weight_decay": settings.weight_decay}
    for name in shared:
        if name in plug_in.options:
            raise ConfigError(f"train.optimizer.{name} is set through train.{name}. Write train.{name}=VALUE instead.")
    taken = targets.asked_for(targets.locate(plug_in.target), shared)
    if settings.weight_decay and "weight_decay" not in taken:
        raise ConfigError(f"train.optimizer._target_={plug_in.target} has no weight decay. Add train.weight_decay=0.")
    optimizer = _built("train.optimizer", plug_in, groups, {name: shared[name] for name in taken})
    if not isinstance(optimizer, torch.optim.Optimizer):
        raise ConfigError(
            f"train.optimizer._target_={plug_in.target} made {described(optimizer)}. "
            "It has to make an optimizer, as torch.optim.AdamW does."
        )
    return optimizer


def _schedule(optimizer: torch.optim.Optimizer, plug_in: Component, epochs: int) -> Any:
    parameters = targets.parameters(plug_in)
    length = {name: epochs for name in _LENGTH_ARGUMENTS if name in parameters and name not in plug_in.options}
    schedule = _built("train.schedule", plug_in, optimizer, length)
    if not callable(getattr(schedule, "step", None)):
        raise ConfigError(
            f"train.schedule._target_={plug_in.target} made {described(schedule)}. It has to make an object with a "
            "step(), as torch.optim.lr_scheduler.CosineAnnealingLR does."
        )
    return schedule


def _built(key: str, plug_in: Component, first_argument: Any, keywords: dict[str, Any]) -> Any:
    targets.check_call(key, plug_in, first_argument, **keywords)
    try:
        return targets.call(plug_in, first_argument, **keywords)
    except PairNormError:
        raise
    except Exception as error:  # any class may stand behind `_target_`
        raise ConfigError(f"{key}._target_={plug_in.target} cannot be built ({one_line(error)}).") from error


def check_descent(settings: Training) -> None:
    """Refuses an optimizer or a schedule that cannot be built, by building them for a tiny model."""
    if settings.optimizer or settings.schedule:
        Descent(nn.ParameterList([torch.zeros(2, 2)]), settings)
