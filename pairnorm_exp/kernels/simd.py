"""A float32 vector type for numba, so that a whole row stays in registers.

LLVM lowers the vectors to whatever the CPU has. A width is passed as a tuple of that length
(`span(64)`), because numba compiles one version of a function per tuple type. Offsets count
elements from the start of a C-contiguous array and are not checked. `+`, `-` and `*` work
element by element, between two vectors or with a number on the right.
"""

import math
import operator
from collections.abc import Callable
from functools import cache, partial, reduce
from typing import Any

import numpy as np
import torch
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from .cache import jit

LANES = 8
TILE = 64  # one bit of a word per row or column
ROUNDER = 1.5 * 2**23 + 127  # added to a small number, it leaves the nearest whole one plus 127 in the lowest bits
_CACHE_LINE = 64  # bytes

serial: Callable[..., Any] = jit()
# Inner loops cannot allocate. In return they count no references, which threads would contend for.
inner: Callable[..., Any] = jit(_nrt=False)
inlined: Callable[..., Any] = jit(_nrt=False, forceinline=True)
reordered: Callable[..., Any] = jit(_nrt=False, fastmath={"reassoc", "contract", "nsz"})

Span = tuple[int, ...]


@cache
def span(width: int) -> Span:
    assert width in (1, 2, 4) or width % LANES == 0
    return (0,) * width


def padded(width: int) -> int:
    return width + -width % LANES


def has_kernel(x: torch.Tensor) -> bool:
    return x.is_cpu and x.dtype == torch.float32


def array(x: torch.Tensor) -> np.ndarray:
    return x.detach().contiguous().numpy()


def zeros(*shape: int) -> np.ndarray:
    """Starts on a cache line. Unlike torch, numpy asks Linux for huge pages, which scattered reads need."""
    size = math.prod(shape)
    memory = np.zeros(size + _CACHE_LINE // 4, np.float32)
    start = -memory.ctypes.data % _CACHE_LINE // 4
    return memory[start : start + size].reshape(shape)


class Vector(types.Type):
    """Held as pieces: LLVM keeps one long vector in registers only if its length is a power of two."""

    def __init__(self, size: int) -> None:
        self.size = size
        super().__init__(f"float32x{size}")

    @property
    def piece(self) -> Any:
        return ir.VectorType(ir.FloatType(), math.gcd(self.size, 2 * LANES))

    @property
    def pieces(self) -> int:
        return self.size // self.piece.count


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.ArrayType(vector.piece, vector.pieces))


def _address(context: Any, builder: Any, array_type: Any, values: Any, offset: Any) -> Any:
    if not isinstance(array_type, types.CPointer):
        values = context.make_array(array_type)(context, builder, values).data
    return builder.gep(values, [offset])


def _piece_addresses(builder: Any, vector: Vector, address: Any) -> list[Any]:
    first = builder.bitcast(address, vector.piece.as_pointer())
    return [builder.gep(first, [ir.IntType(32)(i)]) for i in range(vector.pieces)]


def _repeated(builder: Any, short: Any, size: int) -> Any:
    order = [i % short.type.count for i in range(size)]
    return builder.shuffle_vector(short, short, ir.Constant(ir.VectorType(ir.IntType(32), size), order))


def broadcast(builder: Any, scalar: Any, size: int) -> Any:
    one = builder.insert_element(ir.Constant(ir.VectorType(scalar.type, 1), ir.Undefined), scalar, ir.IntType(32)(0))
    return _repeated(builder, one, size)


def _piecewise(builder: Any, function: Callable[..., Any], *vectors: Any) -> list[Any]:
    return [function(*pieces) for pieces in zip(*(cgutils.unpack_tuple(builder, v) for v in vectors), strict=True)]


def _filled(builder: Any, vector: Vector, scalar: Any) -> Any:
    return cgutils.pack_array(builder, [broadcast(builder, scalar, vector.piece.count)] * vector.pieces)


def _arithmetic(function: Any, instruction: str) -> None:
    type_callable(function)(lambda _: lambda a, b: a if isinstance(a, Vector) else None)

    @lower_builtin(function, Vector, Vector)
    @lower_builtin(function, Vector, types.Number)
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        (vector, kind), (a, b) = signature.args, args
        b = b if kind == vector else _filled(builder, vector, context.cast(builder, b, kind, types.float32))
        apply = partial(getattr(builder, instruction), flags=["contract"])
        return cgutils.pack_array(builder, _piecewise(builder, apply, a, b))


_arithmetic(operator.add, "fadd")
_arithmetic(operator.sub, "fsub")
_arithmetic(operator.mul, "fmul")


@intrinsic
def scratch(_: Any, width: Any, kind: Any) -> Any:
    """A pointer to `TILE` rows of this width on the stack."""

    def emit(context: Any, builder: Any, _: Any, __: Any) -> Any:
        memory = cgutils.alloca_once(builder, context.get_value_type(kind.dtype), TILE * width.count)
        memory.align = _CACHE_LINE
        return memory

    return types.CPointer(kind.dtype)(width, kind), emit


@intrinsic
def item(_: Any, values: Any, offset: Any) -> Any:
    """`values.flat[offset]`, without numba's test for a negative index."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, values, *args))

    return values.dtype(values, types.intp), emit


@intrinsic
def splat(_: Any, width: Any, value: Any) -> Any:
    vector = Vector(width.count)
    return vector(width, types.float32), lambda _, builder, __, args: _filled(builder, vector, args[1])


@intrinsic
def load(_: Any, width: Any, values: Any, offset: Any) -> Any:
    vector = Vector(width.count)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        places = _piece_addresses(builder, vector, _address(context, builder, values, *args[1:]))
        return cgutils.pack_array(builder, [builder.load(at, align=4) for at in places])

    return vector(width, values, types.intp), emit


@intrinsic
def load_lanes(_: Any, width: Any, values: Any, offset: Any) -> Any:
    """`LANES` numbers, repeated to fill the width."""
    vector = Vector(width.count)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        [at] = _piece_addresses(builder, Vector(LANES), _address(context, builder, values, *args[1:]))
        piece = _repeated(builder, builder.load(at, align=4), vector.piece.count)
        return cgutils.pack_array(builder, [piece] * vector.pieces)

    return vector(width, values, types.intp), emit


@intrinsic
def store(_: Any, values: Any, offset: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        for i, at in enumerate(_piece_addresses(builder, vector, _address(context, builder, values, *args[:2]))):
            builder.store(builder.extract_value(args[2], i), at, align=4)

    return types.void(values, types.intp, vector), emit


@intrinsic
def prefetch(_: Any, width: Any, values: Any, offset: Any) -> Any:
    """Asks for what `load` will read."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        word, address = ir.IntType(32), _address(context, builder, values, *args[1:])
        signature = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        fetch = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        for at in range(0, width.count, _CACHE_LINE // 4):
            builder.call(fetch, [builder.gep(address, [word(at)]), word(0), word(3), word(1)])

    return types.void(width, values, types.intp), emit


@intrinsic
def where_below(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then` where a < b. NaN is not below anything."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        chosen = _piecewise(builder, lambda a, b, *pair: builder.select(builder.fcmp_ordered("<", a, b), *pair), *args)
        return cgutils.pack_array(builder, chosen)

    return a(a, b, then, otherwise), emit


@intrinsic
def power_of_two(_: Any, shifted: Any) -> Any:
    """2ⁿ, given n + `ROUNDER`."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        words = ir.VectorType(ir.IntType(32), shifted.piece.count)

        def into_exponent(piece: Any) -> Any:
            return builder.bitcast(builder.shl(builder.bitcast(piece, words), words([23] * words.count)), piece.type)

        return cgutils.pack_array(builder, _piecewise(builder, into_exponent, *args))

    return shifted(shifted), emit


@intrinsic
def dot(_: Any, a: Any, b: Any) -> Any:
    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        free = ["reassoc", "contract", "nsz"]
        total = reduce(partial(builder.fadd, flags=free), _piecewise(builder, partial(builder.fmul, flags=free), *args))
        signature = ir.FunctionType(ir.FloatType(), [ir.FloatType(), a.piece])
        add_up = cgutils.get_or_insert_function(
            builder.module, signature, f"llvm.vector.reduce.fadd.v{a.piece.count}f32"
        )
        return builder.call(add_up, [ir.FloatType()(0.0), total], fastmath=free)

    return types.float32(a, b), emit


@intrinsic
def nonzero_bits(_: Any, vector: Any) -> Any:
    """Bit i says whether element i is not zero (or is NaN). For up to 64 elements."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        word, count = ir.IntType(64), vector.piece.count
        bits = word(0)
        for i, piece in enumerate(cgutils.unpack_tuple(builder, args[0])):
            found = builder.bitcast(builder.fcmp_unordered("!=", piece, vector.piece(None)), ir.IntType(count))
            bits = builder.or_(bits, builder.shl(builder.zext(found, word), word(i * count)))
        return bits

    return types.uint64(vector), emit
