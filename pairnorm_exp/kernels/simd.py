"""A float32 vector type for numba, so that a sparse product keeps a whole row in registers.

LLVM lowers the vectors to whatever the CPU has. A width is passed as a tuple of that length
(`span(64)`), because numba compiles one version of a function per tuple type. Offsets count
elements from the start of a C-contiguous array and are not checked.
"""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
import torch
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from .cache import jit

LANES = 8

serial: Callable[..., Any] = jit()
# Inner loops cannot allocate. In return they count no references, which threads would contend for.
inner: Callable[..., Any] = jit(_nrt=False)
reordered: Callable[..., Any] = jit(_nrt=False, fastmath={"reassoc", "contract", "nsz"})

Span = tuple[int, ...]


def span(width: int) -> Span:
    assert width in (1, 2, 4) or width % LANES == 0
    return (0,) * width


def has_kernel(x: torch.Tensor) -> bool:
    return x.is_cpu and x.dtype == torch.float32


def array(x: torch.Tensor) -> np.ndarray:
    return x.detach().contiguous().numpy()


class Vector(types.Type):
    """Held as pieces of `LANES`: LLVM keeps one long vector in registers only if its length is a power of two."""

    def __init__(self, size: int) -> None:
        self.size = size
        super().__init__(f"float32x{size}")

    @property
    def piece(self) -> Any:
        return ir.VectorType(ir.FloatType(), min(self.size, LANES))

    @property
    def pieces(self) -> int:
        return max(1, self.size // LANES)


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.ArrayType(vector.piece, vector.pieces))


def _address(context: Any, builder: Any, array_type: Any, values: Any, offset: Any) -> Any:
    return builder.gep(context.make_array(array_type)(context, builder, values).data, [offset])


def _piece_addresses(builder: Any, vector: Vector, address: Any) -> list[Any]:
    first = builder.bitcast(address, vector.piece.as_pointer())
    return [builder.gep(first, [ir.IntType(32)(i)]) for i in range(vector.pieces)]


def broadcast(builder: Any, scalar: Any, size: int) -> Any:
    one = builder.insert_element(ir.Constant(ir.VectorType(scalar.type, 1), ir.Undefined), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(one, one, ir.Constant(ir.VectorType(ir.IntType(32), size), [0] * size))


@intrinsic
def item(_: Any, values: Any, offset: Any) -> Any:
    """`values.flat[offset]`, without numba's test for a negative index."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, values, *args))

    return values.dtype(values, types.intp), emit


@intrinsic
def splat(_: Any, width: Any, value: Any) -> Any:
    vector = Vector(width.count)

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        return cgutils.pack_array(builder, [broadcast(builder, args[1], vector.piece.count)] * vector.pieces)

    return vector(width, types.float32), emit


def _loader(width: Any, values: Any, repeat: bool) -> Any:
    vector = Vector(width.count)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        places = _piece_addresses(builder, vector, _address(context, builder, values, *args[1:]))
        return cgutils.pack_array(builder, [builder.load(places[0] if repeat else at, align=4) for at in places])

    return vector(width, values, types.intp), emit


@intrinsic
def load(_: Any, width: Any, values: Any, offset: Any) -> Any:
    return _loader(width, values, repeat=False)


@intrinsic
def load_lanes(_: Any, width: Any, values: Any, offset: Any) -> Any:
    """`LANES` numbers, repeated to fill the width."""
    return _loader(width, values, repeat=True)


@intrinsic
def store(_: Any, values: Any, offset: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        for i, at in enumerate(_piece_addresses(builder, vector, _address(context, builder, values, *args[:2]))):
            builder.store(builder.extract_value(args[2], i), at, align=4)

    return types.void(values, types.intp, vector), emit


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a · b + c."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        pieces = zip(*(cgutils.unpack_tuple(builder, arg) for arg in args), strict=True)
        fused = ["contract"]
        return cgutils.pack_array(
            builder, [builder.fadd(builder.fmul(x, y, flags=fused), z, flags=fused) for x, y, z in pieces]
        )

    return a(a, b, c), emit


@intrinsic
def dot(_: Any, a: Any, b: Any) -> Any:
    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        pieces = zip(*(cgutils.unpack_tuple(builder, arg) for arg in args), strict=True)
        free = ["reassoc", "contract", "nsz"]
        total = reduce(partial(builder.fadd, flags=free), [builder.fmul(x, y, flags=free) for x, y in pieces])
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
