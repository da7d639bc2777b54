"""A trained model's logits and weights, beside its trial's entry: `<key>.fit1.safetensors`.

The 1 is the format. Text, such as LightGBM's, is held as bytes, and one tensor is a SHA-256 of the others.
"""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor

from ..errors import DataError
from ..train.interface import State
from .disk import write_whole
from .entries import Store

_SUFFIX = ".fit1.safetensors"


@dataclass(frozen=True)
class StoredFit:
    logits: Tensor  # (nodes, classes)
    hops: Tensor  # (nodes,): distance to the nearest node with features
    scaler: Tensor
    state: State | None


class Fits:
    def __init__(self, folder: Path) -> None:
        self.store = Store(folder)

    def get(self, key: str) -> StoredFit | None:
        """None if it is absent or damaged; its trial is then trained again."""
        try:
            tensors = safetensors.torch.load(self.store.path(key, _SUFFIX).read_bytes())
            if not torch.equal(tensors.pop("checksum"), _checksum(key, tensors)):
                return None
        except (OSError, SafetensorError, KeyError):
            return None
        state: State = {name[6:]: one for name, one in tensors.items() if name.startswith("state.")}
        state |= {name[5:]: one.numpy().tobytes().decode() for name, one in tensors.items() if name.startswith("text.")}
        return StoredFit(tensors["logits"], tensors["hops"], tensors["scaler"], state if tensors["has_state"] else None)

    def need(self, key: str) -> StoredFit:
        if (kept := self.get(key)) is None:
            raise DataError(f"{self.store.path(key, _SUFFIX)} is damaged or absent. Run the same command again.")
        return kept

    def put(self, key: str, kept: StoredFit) -> None:
        tensors = {"logits": kept.logits, "hops": kept.hops, "scaler": kept.scaler}
        tensors["has_state"] = torch.tensor(kept.state is not None)
        for name, one in (kept.state or {}).items():
            tensors |= {f"text.{name}": _bytes(one.encode())} if isinstance(one, str) else {f"state.{name}": one}
        tensors = {name: plain(one) for name, one in tensors.items()}
        content = safetensors.torch.save(tensors | {"checksum": _checksum(key, tensors)})
        write_whole(self.store.path(key, _SUFFIX), content)


def plain(tensor: Tensor) -> Tensor:
    """As safetensors wants it: dense, on the CPU, and sharing no memory."""
    return tensor.detach().cpu().to_dense().clone(memory_format=torch.contiguous_format)


def _bytes(content: bytes) -> Tensor:
    return torch.frombuffer(bytearray(content), dtype=torch.uint8)


def _checksum(key: str, tensors: dict[str, Tensor]) -> Tensor:
    digest = hashlib.sha256(key.encode())
    for name, one in sorted(tensors.items()):
        digest.update(f"{name}{one.dtype}{tuple(one.shape)}".encode())
        digest.update(one.flatten().view(torch.uint8).numpy().data)
    return _bytes(digest.digest())
