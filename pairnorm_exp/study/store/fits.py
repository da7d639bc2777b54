"""Keeps a fitted model's logits and state beside its trial's entry, as `<key>.fit1.safetensors`.

The 1 is the format. Text, such as LightGBM's, is held as bytes, and one tensor is a SHA-256 of the others.
"""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor

from ...errors import DataError
from ...plan.trial import Ensemble, Trial
from ...train.ensemble import FittedEnsemble
from ...train.fitted import FittedMethod, FittedModel
from ...train.interface import State
from .disk import write_whole
from .entries import Store

_SUFFIX = ".fit1.safetensors"


@dataclass(frozen=True)
class StoredFit:
    """What one file holds."""

    logits: Tensor  # (nodes, classes)
    hops: Tensor  # (nodes,): the distance to the nearest node with features
    scaler: Tensor
    state: State | None

    @classmethod
    def of(cls, fitted: FittedModel, hops: Tensor) -> "StoredFit":
        scaler = fitted.scaler if isinstance(fitted, FittedMethod) else torch.empty(0, 3)
        return cls(logits=fitted.predict(), hops=hops, scaler=scaler, state=fitted.state)


class Fits:
    """The fitted models in a store."""

    def __init__(self, folder: Path) -> None:
        self.store = Store(folder)

    def get(self, key: str) -> StoredFit | None:
        """Returns None for a file that is absent or damaged. Its trial is then trained again."""
        try:
            tensors = safetensors.torch.load(self.store.path(key, _SUFFIX).read_bytes())
            if not torch.equal(tensors.pop("checksum"), _checksum(key, tensors)):
                return None
        except (OSError, SafetensorError, KeyError):
            return None
        state: State = {}
        for stored_name, tensor in tensors.items():
            kind, _, name = stored_name.partition(".")
            if kind == "state":
                state[name] = tensor
            elif kind == "text":
                state[name] = tensor.numpy().tobytes().decode()
        return StoredFit(
            logits=tensors["logits"],
            hops=tensors["hops"],
            scaler=tensors["scaler"],
            state=state if tensors["has_state"] else None,
        )

    def need(self, key: str) -> StoredFit:
        """Returns a fit that was stored earlier in this run, or raises if it has been lost since."""
        stored = self.get(key)
        if stored is None:
            raise DataError(f"{self.store.path(key, _SUFFIX)} is damaged or absent. Run the same command again.")
        return stored

    def fitted_method(self, trial: Trial) -> FittedMethod:
        stored = self.need(trial.key)
        return FittedMethod(trial=trial, scaler=stored.scaler, state=stored.state, own_logits=stored.logits)

    def fitted_model(self, trial: Trial | Ensemble) -> FittedModel:
        """Returns the fitted model of a single trial, or that of an ensemble with all its members."""
        if isinstance(trial, Trial):
            return self.fitted_method(trial)
        stored = self.need(trial.key)
        members = [self.fitted_method(member) for member in trial.members]
        return FittedEnsemble(members=members, state=stored.state, own_logits=stored.logits)

    def put(self, key: str, fit: StoredFit) -> None:
        has_state = torch.tensor(fit.state is not None)
        tensors = {"logits": fit.logits, "hops": fit.hops, "scaler": fit.scaler, "has_state": has_state}
        for name, value in (fit.state or {}).items():
            if isinstance(value, str):
                tensors[f"text.{name}"] = _as_tensor(value.encode())
            else:
                tensors[f"state.{name}"] = value
        tensors = {name: storable(tensor) for name, tensor in tensors.items()}
        content = safetensors.torch.save(tensors | {"checksum": _checksum(key, tensors)})
        write_whole(self.store.path(key, _SUFFIX), content)


def storable(tensor: Tensor) -> Tensor:
    """Returns the tensor as safetensors wants it: dense, on the CPU, and sharing no memory."""
    return tensor.detach().cpu().to_dense().clone(memory_format=torch.contiguous_format)


def _as_tensor(content: bytes) -> Tensor:
    return torch.frombuffer(bytearray(content), dtype=torch.uint8)


def _checksum(key: str, tensors: dict[str, Tensor]) -> Tensor:
    digest = hashlib.sha256(key.encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name}{tensor.dtype}{tuple(tensor.shape)}".encode())
        digest.update(tensor.flatten().view(torch.uint8).numpy().data)
    return _as_tensor(digest.digest())
