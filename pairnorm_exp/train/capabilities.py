"""What a model can do. It is read here from the attributes by which a model says so."""

from dataclasses import dataclass

from torch import nn

from ..nn.promises import promises_of
from ..nn.sgc import SGC
from .interface import Procedure


@dataclass(frozen=True, kw_only=True)
class Capabilities:
    """What a model can do. The defaults are those of a network that declares nothing."""

    # A subclass does not inherit these three, since it may have broken them.
    sparse_input: bool = False  # x may be the graph's `Sparse` features, so that no dense matrix is made
    threadsafe: bool = False  # it draws random numbers through `kernels.randomness` only, so it may train beside others
    propagates_once: bool = False  # it is an SGC, and nothing before its head is trained or random

    # `Procedure` explains the others.
    trains_itself: bool = False
    scores_other_graphs: bool = True
    cpu_only: bool = False
    predicts_numbers: bool = True
    respects_time: bool = True  # a network is then tried out
    trains_in_phases: bool = False
    takes_options: tuple[str, ...] = ()  # a network gets them all from the loop


def capabilities_of(model: nn.Module) -> Capabilities:
    """Returns what this model declares of itself."""
    of_own_class = vars(type(model))
    sparse_input = of_own_class.get("sparse_input", False) and not getattr(model, "needs_tensors", False)
    threadsafe = of_own_class.get("threadsafe", False)
    if not isinstance(model, Procedure):
        propagates_once = of_own_class.get("propagates_once", False) and _has_fixed_features(model)
        return Capabilities(sparse_input=sparse_input, threadsafe=threadsafe, propagates_once=propagates_once)
    return Capabilities(
        sparse_input=sparse_input,
        threadsafe=threadsafe,
        trains_itself=True,
        scores_other_graphs=type(model).predict is not Procedure.predict,
        cpu_only=model.cpu_only,
        predicts_numbers=model.predicts_numbers,
        respects_time=model.respects_time,
        trains_in_phases=model.trains_in_phases,
        takes_options=model.takes_options,
    )


def _has_fixed_features(model: nn.Module) -> bool:
    return isinstance(model, SGC) and not model.on_logits and promises_of(model.norms[0]).stateless
