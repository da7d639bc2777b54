"""Makes dropout masks as a hash of (key, position).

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
from .simd import TILE, Vector, broadcast, serial

_MULTIPLIERS = (0x85EBCA6B, 0xC2B2AE35)
_LOW_32_BITS = 0xFFFFFFFF


def draw_key() -> int:
    """Returns a mask's key from torch's CPU generator, so that `torch.manual_seed` decides the masks."""
    return draw_keys(1)[0]


def draw_keys(count: int) -> list[int]:
    """Returns the keys that `count` calls of `draw_key` would."""
    return torch.randint(2**63 - 1, (count,), generator=thread_generator()).tolist()


def threshold(p: float) -> int:
    """Returns the least hash at which a position is kept, for the dropout rate p."""
    return min(round(p * 2**32), _LOW_32_BITS)


def keep_mask(key: int, shape: tuple[int, ...], p: float, device: torch.device | str = "cpu") -> Tensor:
    """Returns a whole mask, which is True where a value is kept. It is the plain form of the kernels below."""
    h = (torch.arange(math.prod(shape), device=device) ^ key) & _LOW_32_BITS
    h = ((h ^ (h >> 16)) * _MULTIPLIERS[0] + (key >> 32)) & _LOW_32_BITS
    h = ((h ^ (h >> 13)) * _MULTIPLIERS[1]) & _LOW_32_BITS
    return ((h ^ (h >> 16)) >= threshold(p)).view(shape)


def _emit_keep(builder: Any, position: Any, key: Any, cut: Any) -> Any:
    """Emits `keep_mask`'s test as LLVM instructions, for one 32-bit position or a vector of them."""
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
def is_kept(_: Any, start: Any, offset: Any, key: Any, cut: Any) -> Any:
    """Says whether position `start + offset` is kept. The sum has 32 bits, so that loops vectorize at full width."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        start, offset, key, cut = args
        word = ir.IntType(32)
        position = builder.add(builder.trunc(start, word), builder.trunc(offset, word))
        return _emit_keep(builder, position, key, cut)

    return types.boolean(types.int64, types.int64, types.int64, types.int64), emit


@intrinsic
def mask_vector(_: Any, width: Any, start: Any, key: Any, cut: Any, gain: Any) -> Any:
    """Returns a vector for the positions from `start` on, which has `gain` where one is kept and 0 elsewhere."""
    vector = Vector(width.count)

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        _, start, key, cut, gain = args
        count = vector.piece.count
        starts = broadcast(builder, builder.trunc(start, ir.IntType(32)), count)
        gains = broadcast(builder, gain, count)
        zeros = vector.piece(None)
        pieces = []
        for offset in range(0, vector.size, count):
            positions = builder.add(starts, ir.Constant(starts.type, list(range(offset, offset + count))))
            pieces.append(builder.select(_emit_keep(builder, positions, key, cut), gains, zeros))
        return cgutils.pack_array(builder, pieces)

    return vector(width, types.int64, types.int64, types.int64, types.float32), emit


@intrinsic
def keep_bits(_: Any, start: Any, key: Any, cut: Any) -> Any:
    """Returns a word whose bit i says whether position `start + i` is kept."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        start, key, cut = args
        starts = broadcast(builder, builder.trunc(start, ir.IntType(32)), TILE)
        positions = builder.add(starts, ir.Constant(starts.type, list(range(TILE))))
        return builder.bitcast(_emit_keep(builder, positions, key, cut), ir.IntType(TILE))

    return types.uint64(types.int64, types.int64, types.int64), emit


@serial
def drop(values: np.ndarray, key: int, cut: int, gain: float, out: np.ndarray) -> None:
    """Writes a flat array after dropout to `out`."""
    for i in range(len(values)):
        out[i] = values[i] * (np.float32(gain) if is_kept(0, i, key, cut) else np.float32(0))


@serial
def drop_at(values: np.ndarray, positions: np.ndarray, key: int, cut: int, gain: float) -> np.ndarray:
    """Returns the values after dropout, where `positions` gives each one's place in the mask."""
    out = np.empty_like(values)
    for i in range(len(values)):
        out[i] = values[i] * (np.float32(gain) if is_kept(0, positions[i], key, cut) else np.float32(0))
    return out
