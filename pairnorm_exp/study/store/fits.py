"""Keeps a fitted model's logits and state beside its trial's entry, as `<key>.fit1.safetensors`.

The 1 is the format. Text, such as LightGBM's, is held as bytes, and one tensor is a SHA-256 of the others.
"""

import hashlib
from dataclasses import dataclass

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor

from ...train.fitted import FittedMethod, FittedModel
from ...train.interface import State

FIT_SUFFIX = ".fit1.safetensors"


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

    def on_cpu(self) -> "StoredFit":
        """Returns a copy whose tensors are as they would be read from a file."""
        state = self.state and {
            name: value if isinstance(value, str) else storable(value) for name, value in self.state.items()
        }
        return StoredFit(storable(self.logits), storable(self.hops), storable(self.scaler), state)

    def encode(self, key: str) -> bytes:
        """Returns the file's content for the trial with this key."""
        fit = self.on_cpu()
        has_state = torch.tensor(fit.state is not None)
        tensors = {"logits": fit.logits, "hops": fit.hops, "scaler": fit.scaler, "has_state": has_state}
        for name, value in (fit.state or {}).items():
            if isinstance(value, str):
                tensors[f"text.{name}"] = _as_tensor(value.encode())
            else:
                tensors[f"state.{name}"] = value
        return safetensors.torch.save(tensors | {"checksum": _checksum(key, tensors)})

    @classmethod
    def decode(cls, key: str, content: bytes) -> "StoredFit | None":
        """Returns None for a file that is damaged. Its trial is then trained again."""
        try:
            tensors = safetensors.torch.load(content)
            if not torch.equal(tensors.pop("checksum"), _checksum(key, tensors)):
                return None
        except (SafetensorError, KeyError):
            return None

        state: State = {}
        for stored_name, tensor in tensors.items():
            kind, _, name = stored_name.partition(".")
            if kind == "state":
                state[name] = tensor
            elif kind == "text":
                state[name] = tensor.numpy().tobytes().decode()
        return cls(tensors["logits"], tensors["hops"], tensors["scaler"], state if tensors["has_state"] else None)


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
