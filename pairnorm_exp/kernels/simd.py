"""Gives numba a float32 vector type, so that a whole row stays in registers.

LLVM lowers the vectors to whatever the CPU has. A width is passed as a tuple of that length
(`span(64)`), because numba compiles one version of a function per tuple type. Offsets count
elements from the start of a C-contiguous array and are not checked. `+`, `-`, `*` and `/` work
element by element, between two vectors or with a number on the right.

An intrinsic is called with the types of its arguments. It returns its signature, and a function that is given their
LLVM values and emits the instructions.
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

LANES = 8  # the float32 values in one 256-bit register
TILE = 64  # one bit of a word per row or column
ROUNDER = 1.5 * 2**23 + 127  # added to a small number, it leaves the nearest whole one plus 127 in the lowest bits
FLOAT_BYTES = 4
_MANTISSA_BITS = 23
_CACHE_LINE = 64  # bytes
_FLOATS_PER_LINE = _CACHE_LINE // FLOAT_BYTES

# These decorators compile a kernel. Only a `serial` one may allocate.
serial: Callable[..., Any] = jit()
# In return the others count no references, which threads would contend for.
inner: Callable[..., Any] = jit(_nrt=False)
inlined: Callable[..., Any] = jit(_nrt=False, forceinline=True)
# This one lets LLVM reorder sums, so that it can vectorize them.
reordered: Callable[..., Any] = jit(_nrt=False, fastmath={"reassoc", "contract", "nsz"})

Span = tuple[int, ...]


@cache
def span(width: int) -> Span:
    """Returns the tuple that stands for a width, whose length numba knows when it compiles."""
    assert width in (1, 2, 4) or width % LANES == 0
    return (0,) * width


def padded(width: int) -> int:
    """Returns the width rounded up to a multiple of `LANES`."""
    return width + -width % LANES


def has_kernel(x: torch.Tensor) -> bool:
    """Says whether the kernels can work on this tensor."""
    return x.is_cpu and x.dtype == torch.float32


def array(x: torch.Tensor) -> np.ndarray:
    """Returns the tensor as a contiguous array, which shares its memory if it can."""
    return x.detach().contiguous().numpy()


def zeros(*shape: int) -> np.ndarray:
    """Returns a float32 array of zeros that starts on a cache line.

    Unlike torch, numpy asks Linux for huge pages, which scattered reads need.
    """
    size = math.prod(shape)
    memory = np.zeros(size + _FLOATS_PER_LINE, np.float32)
    bytes_to_next_line = -memory.ctypes.data % _CACHE_LINE
    start = bytes_to_next_line // FLOAT_BYTES
    return memory[start : start + size].reshape(shape)


class Vector(types.Type):
    """Is numba's type for `size` float32 values.

    They are held as pieces, because LLVM keeps one long vector in registers only if its length is a power of two.
    """

    def __init__(self, size: int) -> None:
        self.size = size
        super().__init__(f"float32x{size}")

    @property
    def piece(self) -> Any:
        """Returns the LLVM type of one piece."""
        return ir.VectorType(ir.FloatType(), math.gcd(self.size, 2 * LANES))

    @property
    def pieces(self) -> int:
        return self.size // self.piece.count


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.ArrayType(vector.piece, vector.pieces))


def _address(context: Any, builder: Any, array_type: Any, values: Any, offset: Any) -> Any:
    """Returns the address of an element of an array, or of `scratch` memory."""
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
    """Returns an LLVM vector of `size` copies of the scalar."""
    empty = ir.Constant(ir.VectorType(scalar.type, 1), ir.Undefined)
    single = builder.insert_element(empty, scalar, ir.IntType(32)(0))
    return _repeated(builder, single, size)


def _piecewise(builder: Any, function: Callable[..., Any], *vectors: Any) -> list[Any]:
    """Applies the function to the vectors' first pieces, then to their second pieces, and so on."""
    unpacked = [cgutils.unpack_tuple(builder, vector) for vector in vectors]
    return [function(*pieces) for pieces in zip(*unpacked, strict=True)]


def _filled(builder: Any, vector: Vector, scalar: Any) -> Any:
    return cgutils.pack_array(builder, [broadcast(builder, scalar, vector.piece.count)] * vector.pieces)


def _define_operator(function: Any, instruction: str) -> None:
    """Teaches numba to compile a Python operator on vectors to this LLVM instruction."""

    def result_type(a: Any, b: Any) -> Vector | None:
        return a if isinstance(a, Vector) else None

    type_callable(function)(lambda _: result_type)

    @lower_builtin(function, Vector, Vector)
    @lower_builtin(function, Vector, types.Number)
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector, right_type = signature.args
        left, right = args
        if right_type != vector:
            right = _filled(builder, vector, context.cast(builder, right, right_type, types.float32))
        apply = partial(getattr(builder, instruction), flags=["contract"])
        return cgutils.pack_array(builder, _piecewise(builder, apply, left, right))


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


@intrinsic
def scratch(_: Any, width: Any, kind: Any) -> Any:
    """Returns a pointer to `TILE` rows of this width on the stack."""

    def emit(context: Any, builder: Any, _: Any, __: Any) -> Any:
        memory = cgutils.alloca_once(builder, context.get_value_type(kind.dtype), TILE * width.count)
        memory.align = _CACHE_LINE
        return memory

    return types.CPointer(kind.dtype)(width, kind), emit


@intrinsic
def item(_: Any, values: Any, offset: Any) -> Any:
    """Returns `values.flat[offset]`, without numba's test for a negative index."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, values, *args))

    return values.dtype(values, types.intp), emit


@intrinsic
def splat(_: Any, width: Any, value: Any) -> Any:
    """Returns a vector that has the value in every place."""
    vector = Vector(width.count)

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        return _filled(builder, vector, args[1])

    return vector(width, types.float32), emit


@intrinsic
def load(_: Any, width: Any, values: Any, offset: Any) -> Any:
    """Returns a vector of the values from `offset` on."""
    vector = Vector(width.count)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        start = _address(context, builder, values, *args[1:])
        pieces = [builder.load(address, align=FLOAT_BYTES) for address in _piece_addresses(builder, vector, start)]
        return cgutils.pack_array(builder, pieces)

    return vector(width, values, types.intp), emit


@intrinsic
def load_repeated(_: Any, width: Any, part: Any, values: Any, offset: Any) -> Any:
    """Returns the `len(part)` values from `offset` on, repeated to fill the width. There may be up to `LANES`."""
    vector = Vector(width.count)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        start = _address(context, builder, values, *args[2:])
        [address] = _piece_addresses(builder, Vector(part.count), start)
        piece = _repeated(builder, builder.load(address, align=FLOAT_BYTES), vector.piece.count)
        return cgutils.pack_array(builder, [piece] * vector.pieces)

    return vector(width, part, values, types.intp), emit


@intrinsic
def store(_: Any, values: Any, offset: Any, vector: Any) -> Any:
    """Writes the vector to the values from `offset` on."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        start = _address(context, builder, values, *args[:2])
        for i, address in enumerate(_piece_addresses(builder, vector, start)):
            builder.store(builder.extract_value(args[2], i), address, align=FLOAT_BYTES)

    return types.void(values, types.intp, vector), emit


@intrinsic
def prefetch(_: Any, width: Any, values: Any, offset: Any) -> Any:
    """Asks the CPU to bring into its cache what `load` will read with the same arguments."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        word = ir.IntType(32)
        start = _address(context, builder, values, *args[1:])
        signature = ir.FunctionType(ir.VoidType(), [start.type, word, word, word])
        fetch = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        options = [word(0), word(3), word(1)]  # for reading, into every level of the cache, as data
        for line in range(0, width.count, _FLOATS_PER_LINE):
            builder.call(fetch, [builder.gep(start, [word(line)]), *options])

    return types.void(width, values, types.intp), emit


@intrinsic
def where_below(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """Returns `then` where a < b, and `otherwise` elsewhere. NaN is not below anything."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        def choose(a: Any, b: Any, then: Any, otherwise: Any) -> Any:
            return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)

        return cgutils.pack_array(builder, _piecewise(builder, choose, *args))

    return a(a, b, then, otherwise), emit


@intrinsic
def power_of_two(_: Any, shifted: Any) -> Any:
    """Returns 2ⁿ, given n + `ROUNDER`, by moving its lowest bits into the exponent."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        words = ir.VectorType(ir.IntType(32), shifted.piece.count)
        distance = words([_MANTISSA_BITS] * words.count)

        def into_exponent(piece: Any) -> Any:
            return builder.bitcast(builder.shl(builder.bitcast(piece, words), distance), piece.type)

        return cgutils.pack_array(builder, _piecewise(builder, into_exponent, *args))

    return shifted(shifted), emit


@inlined
def expm1_of_negative(width: Span, x: Any) -> Any:
    """Returns eˣ − 1 where x is not above zero.

    That is 2ⁿ · (eᵗ − 1) + (2ⁿ − 1), with n the whole number nearest to x / ln 2, and a polynomial in the rest t.
    """
    floor = splat(width, -17.0)  # below it, eˣ − 1 is −1 to float32's precision
    t = where_below(x, floor, floor, x)
    shifted = t * 1.44269504 + ROUNDER
    t = (shifted - ROUNDER) * -0.69314718 + t
    power = power_of_two(shifted)
    y = ((((t * 0.00836679 + 0.04187591) * t + 0.16666541) * t + 0.4999937) * t + 1) * t
    return power * y + (power - 1)


@intrinsic
def dot(_: Any, a: Any, b: Any) -> Any:
    """Returns the inner product of two vectors, summed in whatever order is fastest."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        any_order = ["reassoc", "contract", "nsz"]
        products = _piecewise(builder, partial(builder.fmul, flags=any_order), *args)
        total = reduce(partial(builder.fadd, flags=any_order), products)
        signature = ir.FunctionType(ir.FloatType(), [ir.FloatType(), a.piece])
        name = f"llvm.vector.reduce.fadd.v{a.piece.count}f32"
        add_up = cgutils.get_or_insert_function(builder.module, signature, name)
        return builder.call(add_up, [ir.FloatType()(0.0), total], fastmath=any_order)

    return types.float32(a, b), emit


@intrinsic
def nonzero_bits(_: Any, vector: Any) -> Any:
    """Returns a word whose bit i says whether element i is not zero (or is NaN). It serves up to 64 elements."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        word = ir.IntType(64)
        count = vector.piece.count
        bits = word(0)
        for i, piece in enumerate(cgutils.unpack_tuple(builder, args[0])):
            is_nonzero = builder.fcmp_unordered("!=", piece, vector.piece(None))
            piece_bits = builder.zext(builder.bitcast(is_nonzero, ir.IntType(count)), word)
            bits = builder.or_(bits, builder.shl(piece_bits, word(i * count)))
        return bits

    return types.uint64(vector), emit


@inlined
def transpose_bits(words: Any, count: int) -> None:
    """Transposes a square of bits in place, of which the first `count` rows are given and the others count as zeros.

    It swaps the off-diagonal quarters of ever smaller squares.
    """
    for i in range(count, TILE):
        words[i] = 0
    half = TILE // 2
    low = np.uint64(0xFFFFFFFF)
    for _ in range(6):  # log₂ TILE
        for corner in range(0, TILE, 2 * half):
            for i in range(corner, corner + half):
                swapped = ((words[i] >> np.uint64(half)) ^ words[i + half]) & low
                words[i] ^= swapped << np.uint64(half)
                words[i + half] ^= swapped
        half //= 2
        low ^= low << np.uint64(half)
