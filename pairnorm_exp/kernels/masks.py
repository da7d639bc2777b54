"""Dropout masks as a hash of (key, position).

Any part of a mask can be made alone, so a sparse matrix draws for its non-zeros only, the backward
pass stores nothing, and threads, batches and devices all see the same mask. The hash is
MurmurHash3's 32-bit finalizer with one half of the key mixed in before each multiplication.
"""

import math
from typing import Any

import numpy as np
import torch
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from torch import Tensor

from .randomness import thread_generator
from .simd import Vector, broadcast, serial

_MULTIPLIERS = (0x85EBCA6B, 0xC2B2AE35)
_LOW = 0xFFFFFFFF


def draw_key() -> int:
    """A key from torch's CPU generator, so `torch.manual_seed` decides the masks."""
    return draw_keys(1)[0]


def draw_keys(count: int) -> list[int]:
    return torch.randint(2**63 - 1, (count,), generator=thread_generator()).tolist()


def threshold(p: float) -> int:
    """A position is kept if its hash is at least this."""
    return min(round(p * 2**32), _LOW)


def keep_mask(key: int, shape: tuple[int, ...], p: float, device: torch.device | str = "cpu") -> Tensor:
    h = (torch.arange(math.prod(shape), device=device) ^ key) & _LOW
    h = ((h ^ (h >> 16)) * _MULTIPLIERS[0] + (key >> 32)) & _LOW
    h = ((h ^ (h >> 13)) * _MULTIPLIERS[1]) & _LOW
    return ((h ^ (h >> 16)) >= threshold(p)).view(shape)


def _emit_keep(builder: Any, position: Any, key: Any, cut: Any) -> Any:
    word = ir.IntType(32)

    def like_position(value: Any) -> Any:
        scalar = word(value) if isinstance(value, int) else builder.trunc(value, word)
        return scalar if position.type == word else broadcast(builder, scalar, position.type.count)

    def fold(h: Any, shift: int) -> Any:
        return builder.xor(h, builder.lshr(h, like_position(shift)))

    h = builder.mul(fold(builder.xor(position, like_position(key)), 16), like_position(_MULTIPLIERS[0]))
    h = builder.add(h, like_position(builder.lshr(key, key.type(32))))
    h = builder.mul(fold(h, 13), like_position(_MULTIPLIERS[1]))
    return builder.icmp_unsigned(">=", fold(h, 16), like_position(cut))


@intrinsic
def keeps(_: Any, start: Any, offset: Any, key: Any, cut: Any) -> Any:
    """Whether position `start + offset` is kept. Added in 32 bits, so that loops vectorize at full width."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        return _emit_keep(builder, builder.add(*(builder.trunc(a, ir.IntType(32)) for a in args[:2])), *args[2:])

    return types.boolean(*[types.int64] * 4), emit


@intrinsic
def kept(_: Any, width: Any, start: Any, key: Any, cut: Any, gain: Any) -> Any:
    """A vector for the positions from `start` on: `gain` where one is kept, else 0."""
    vector = Vector(width.count)

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        count, pieces = vector.piece.count, []
        first, gains = (broadcast(builder, one, count) for one in (builder.trunc(args[1], ir.IntType(32)), args[4]))
        for at in range(0, vector.size, count):
            positions = builder.add(first, ir.Constant(first.type, list(range(at, at + count))))
            pieces.append(builder.select(_emit_keep(builder, positions, *args[2:4]), gains, vector.piece(None)))
        return cgutils.pack_array(builder, pieces)

    return vector(width, *[types.int64] * 3, types.float32), emit


@intrinsic
def keep_bits(_: Any, start: Any, stride: Any, key: Any, cut: Any) -> Any:
    """Bit i says whether position `start + i · stride` is kept."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        first, step = (broadcast(builder, builder.trunc(a, ir.IntType(32)), 64) for a in args[:2])
        positions = builder.add(first, builder.mul(step, ir.Constant(step.type, list(range(64)))))
        return builder.bitcast(_emit_keep(builder, positions, args[2], args[3]), ir.IntType(64))

    return types.uint64(*[types.int64] * 4), emit


@serial
def drop(values: np.ndarray, key: int, cut: int, gain: float, out: np.ndarray) -> None:
    for i in range(len(values)):
        out[i] = values[i] * (np.float32(gain) if keeps(0, i, key, cut) else np.float32(0))


@serial
def drop_at(values: np.ndarray, positions: np.ndarray, key: int, cut: int, gain: float) -> np.ndarray:
    out = np.empty_like(values)
    for i in range(len(values)):
        out[i] = values[i] * (np.float32(gain) if keeps(0, positions[i], key, cut) else np.float32(0))
    return out
