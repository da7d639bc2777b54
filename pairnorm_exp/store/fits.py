"""What a trained model said of every node, beside its trial's entry: `<key>.fit1.safetensors`."""

from pathlib import Path

import safetensors.torch
from safetensors import SafetensorError
from torch import Tensor

from .disk import write_whole
from .entries import Store

_SUFFIX = ".fit1.safetensors"


class Fits:
    def __init__(self, folder: Path) -> None:
        self.store = Store(folder)

    def has(self, key: str) -> bool:
        return self.get(key) is not None

    def get(self, key: str) -> dict[str, Tensor] | None:
        try:
            return safetensors.torch.load(self.store.path(key, _SUFFIX).read_bytes())
        except (OSError, SafetensorError):
            return None

    def put(self, key: str, logits: Tensor, hops: Tensor) -> None:
        write_whole(
            self.store.path(key, _SUFFIX), safetensors.torch.save({"logits": logits.cpu().contiguous(), "hops": hops})
        )
