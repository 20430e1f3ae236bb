"""A Numba type that holds one number for each row of a tile, in the CPU's vector registers.

LLVM's own vectoriser keeps running sums in memory and gives up on `exp`. Spelling the vectors out
avoids both, and fixes the order of every sum. LLVM splits them into whatever registers the CPU has.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import lower_builtin, models, register_model, type_callable
from numpy.typing import DTypeLike, NDArray

LANES = 64
"""Rows in a tile: enough independent vectors to hide the latency of a chain of multiply-adds."""

Lanes: TypeAlias = Any
"""A value of `LanesType`. It exists in compiled code only, and supports `+`, `-`, `*` and `/`."""

# Callers do not pass an intrinsic's first argument, which type checkers cannot know.
intrinsic: Callable[[Any], Any] = extending.intrinsic

# exp(r) for |r| <= ln(2) / 2, lowest power first: a minimax fit for float32 (relative error
# 1e-7), and Taylor's series for float64.
_EXP_SERIES = {
    32: (1.0, 0.999999705, 0.499991462, 0.166676401, 0.0418983897, 0.00829022759),
    64: tuple(1 / math.factorial(power) for power in range(13)),
}
# 2 atanh(s) / s, in powers of s^2.
_ATANH_SERIES = {w: tuple(2 / (2 * k + 1) for k in range(n)) for w, n in ((32, 4), (64, 10))}


_REGISTER_BITS = 512 if "+avx512f" in get_host_cpu_features() else 256
"""This decides only the order of independent instructions, and never a result."""


class LanesType(types.Type):
    def __init__(self, dtype: types.Float) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: LanesType) -> None:
        number = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(number, LANES))


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    memory = np.zeros(math.prod(shape) + 64, dtype)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % 64)


class _Emitter:
    """Writes the LLVM instructions for lanes of one precision."""

    def __init__(
        self, context: Any, builder: ir.IRBuilder, lanes: LanesType, count: int = LANES
    ) -> None:
        self.context, self.builder, self.dtype = context, builder, lanes.dtype
        self.width, self.count = lanes.dtype.bitwidth, count
        self.vector = ir.VectorType(context.get_value_type(lanes.dtype), count)
        self.integers = ir.VectorType(ir.IntType(self.width), count)
        self.mantissa_bits = np.finfo(f"float{self.width}").nmant

    def lanes(self, value: ir.Value, kind: types.Type) -> ir.Value:
        """`value` itself, or a number repeated in every lane."""
        if isinstance(kind, LanesType):
            return value
        number = self.context.cast(self.builder, value, kind, self.dtype)
        first = self.builder.insert_element(self.vector(ir.Undefined), number, ir.IntType(32)(0))
        return self.pick(first, [0] * self.count)

    def pick(self, vector: ir.Value, positions: list[int]) -> ir.Value:
        mask = ir.VectorType(ir.IntType(32), len(positions))(positions)
        return self.builder.shuffle_vector(vector, vector, mask)

    def data(self, kind: types.Array, array: ir.Value) -> ir.Value:
        return self.context.make_array(kind)(self.context, self.builder, array).data

    def address(self, data: ir.Value, row: ir.Value, first_lane: int = 0) -> ir.Value:
        offset = self.builder.add(self.builder.mul(row, row.type(LANES)), row.type(first_lane))
        return self.builder.bitcast(self.builder.gep(data, [offset]), self.vector.as_pointer())

    def in_parts(self, n_registers: int, emit: Callable[["_Emitter", int], ir.Value]) -> ir.Value:
        """Emit so many registers' worth of lanes at a time, given the first lane of each part.
        LLVM would take all of the lanes through each instruction, and run out of registers."""
        count = min(LANES, n_registers * _REGISTER_BITS // self.width)
        emitter = _Emitter(self.context, self.builder, LanesType(self.dtype), count)
        parts = [emit(emitter, first) for first in range(0, LANES, count)]
        while len(parts) > 1:
            count *= 2
            mask = ir.VectorType(ir.IntType(32), count)(list(range(count)))
            pairs = zip(parts[::2], parts[1::2], strict=True)
            parts = [self.builder.shuffle_vector(*pair, mask) for pair in pairs]
        return parts[0]

    def constant(self, number: float) -> ir.Value:
        return self.vector([number] * self.count)

    def integer(self, number: int) -> ir.Value:
        return self.integers([number] * self.count)

    def multiply_add(self, a: ir.Value, b: ir.Value, c: ir.Value) -> ir.Value:
        signature = ir.FunctionType(self.vector, [self.vector] * 3)
        name = f"llvm.fmuladd.v{self.count}f{self.width}"
        function = cgutils.get_or_insert_function(self.builder.module, signature, name)
        return self.builder.call(function, [a, b, c])

    def choose(self, relation: str, a: ir.Value, b: ir.Value, *then_else: ir.Value) -> ir.Value:
        return self.builder.select(self.builder.fcmp_ordered(relation, a, b), *then_else)

    def fold(self, combine: Callable[..., ir.Value], vector: ir.Value) -> ir.Value:
        """Combine the lanes pairwise into one number."""
        while (half := vector.type.count // 2) > 0:
            positions = list(range(2 * half))
            vector = combine(*(self.pick(vector, p) for p in (positions[:half], positions[half:])))
        return self.builder.extract_element(vector, ir.IntType(32)(0))

    def polynomial(self, coefficients: tuple[float, ...], x: ir.Value) -> ir.Value:
        value, *lower = map(self.constant, reversed(coefficients))
        for coefficient in lower:
            value = self.multiply_add(value, x, coefficient)
        return value

    def exp(self, x: ir.Value) -> ir.Value:
        return self.in_parts(
            4, lambda part, first: part._exp(self.pick(x, list(range(first, first + part.count))))
        )

    def _exp(self, x: ir.Value) -> ir.Value:
        """exp(x) = 2^n exp(r), with n the integer nearest to x / ln 2."""
        builder = self.builder
        # Adding a number this large rounds the sum, and leaves n in its lowest bits.
        rounder = self.constant(1.5 * 2.0**self.mantissa_bits)
        rounded = self.multiply_add(x, self.constant(1 / math.log(2)), rounder)
        r = self.multiply_add(builder.fsub(rounded, rounder), self.constant(-math.log(2)), x)
        series = self.polynomial(_EXP_SERIES[self.width], r)
        n = builder.shl(builder.bitcast(rounded, self.integers), self.integer(self.mantissa_bits))
        return builder.bitcast(builder.add(builder.bitcast(series, self.integers), n), self.vector)

    def split(self, x: ir.Value) -> tuple[ir.Value, ir.Value]:
        """Positive lanes as (m, n), meaning m 2^n, with m within a factor of sqrt(2) of 1."""
        builder, shift = self.builder, self.integer(self.mantissa_bits)
        bits = builder.bitcast(x, self.integers)
        least = builder.bitcast(self.constant(math.sqrt(0.5)), self.integers)
        n = builder.ashr(builder.sub(bits, least), shift)
        return builder.bitcast(builder.sub(bits, builder.shl(n, shift)), self.vector), n

    def log(self, x: ir.Value) -> ir.Value:
        """ln(m 2^n) = 2 atanh((m - 1) / (m + 1)) + n ln 2."""
        builder, one = self.builder, self.constant(1.0)
        m, n = self.split(x)
        s = builder.fdiv(builder.fsub(m, one), builder.fadd(m, one))
        series = self.polynomial(_ATANH_SERIES[self.width], builder.fmul(s, s))
        whole = builder.fmul(builder.sitofp(n, self.vector), self.constant(math.log(2)))
        return self.multiply_add(series, s, whole)

    def log_floor(self, x: ir.Value) -> ir.Value:
        """A float's bits, read as an integer, follow its logarithm along the chords under it."""
        builder = self.builder
        bits, one = (builder.bitcast(each, self.integers) for each in (x, self.constant(1.0)))
        scale = self.constant(math.log(2) / 2**self.mantissa_bits)
        return builder.fmul(builder.sitofp(builder.sub(bits, one), self.vector), scale)

    def product(self, x: ir.Value) -> list[ir.Value]:
        """The product of the lanes as (m, n), meaning m 2^n, which cannot overflow."""
        builder = self.builder
        m, n = self.split(x)
        exponent = builder.sitofp(self.fold(builder.add, n), self.vector.element)
        return [self.fold(builder.fmul, m), exponent]


def _lanewise(emit: Callable[..., ir.Value], *kinds: types.Type, returns: Any = None) -> Any:
    """The signature and code of an intrinsic whose arguments are lanes, or numbers to repeat."""
    lanes = next(kind for kind in kinds if isinstance(kind, LanesType))

    def codegen(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        emitter = _Emitter(context, builder, lanes)
        return emit(emitter, *map(emitter.lanes, arguments, signature.args))

    return (returns or lanes)(*kinds), codegen


def _define_operator(function: Callable[..., Any], instruction: str) -> None:
    @type_callable(function)
    def _result_type(_: Any) -> Any:
        return lambda a, b: next((kind for kind in (a, b) if isinstance(kind, LanesType)), None)

    @lower_builtin(function, LanesType, LanesType)
    @lower_builtin(function, LanesType, types.Number)
    @lower_builtin(function, types.Number, LanesType)
    def _lower(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        emitter = _Emitter(context, builder, signature.return_type)
        return getattr(builder, instruction)(*map(emitter.lanes, arguments, signature.args))


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


@intrinsic
def repeat(_: Any, number: Any, like: Any) -> Any:
    """`number` in every lane, in the precision of the array `like`."""

    def codegen(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        return _Emitter(context, builder, signature.return_type).lanes(arguments[0], number)

    return LanesType(like.dtype)(number, like), codegen


@intrinsic
def load(_: Any, array: Any, row: Any) -> Any:
    """One row of a contiguous array of shape (rows, LANES)."""

    def codegen(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        emitter = _Emitter(context, builder, signature.return_type)
        return builder.load(
            emitter.address(emitter.data(array, arguments[0]), arguments[1]), align=4
        )

    return LanesType(array.dtype)(array, types.intp), codegen


@intrinsic
def store(_: Any, array: Any, row: Any, lanes: Any) -> Any:
    """Overwrite one row of a contiguous array of shape (rows, LANES)."""

    def codegen(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        emitter = _Emitter(context, builder, lanes)
        address = emitter.address(emitter.data(array, arguments[0]), arguments[1])
        builder.store(arguments[2], address, align=4)

    return types.void(array, types.intp, lanes), codegen


@intrinsic
def weighted_sum(
    _: Any, bias: Any, array: Any, rows: Any, weights: Any, start: Any, stop: Any
) -> Any:
    """`bias`, plus `weights[row] * load(array, row)` for each row in `rows[start:stop]`."""

    def codegen(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        whole = _Emitter(context, builder, signature.return_type)
        data, row_data, weight_data = map(whole.data, signature.args[1:4], arguments[1:4])

        def emit(part: _Emitter, first_lane: int) -> ir.Value:
            running = cgutils.alloca_once(builder, part.vector)
            builder.store(part.lanes(arguments[0], bias), running)
            with cgutils.for_range(builder, arguments[5], start=arguments[4]) as loop:
                row = builder.load(builder.gep(row_data, [loop.index]))
                row = context.cast(builder, row, rows.dtype, types.intp)
                term = builder.load(part.address(data, row, first_lane), align=4)
                weight = part.lanes(builder.load(builder.gep(weight_data, [row])), weights.dtype)
                builder.store(part.multiply_add(term, weight, builder.load(running)), running)
            return builder.load(running)

        return whole.in_parts(8, emit)

    return LanesType(array.dtype)(bias, array, rows, weights, types.intp, types.intp), codegen


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c."""
    return _lanewise(_Emitter.multiply_add, a, b, c)


@intrinsic
def maximum(_: Any, a: Any, b: Any) -> Any:
    return _lanewise(lambda emitter, x, y: emitter.choose(">", x, y, x, y), a, b)


@intrinsic
def minimum(_: Any, a: Any, b: Any) -> Any:
    return _lanewise(lambda emitter, x, y: emitter.choose("<", x, y, x, y), a, b)


@intrinsic
def where_equal(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return _lanewise(lambda emitter, *rest: emitter.choose("==", *rest), a, b, then, otherwise)


@intrinsic
def where_less(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return _lanewise(lambda emitter, *rest: emitter.choose("<", *rest), a, b, then, otherwise)


@intrinsic
def log(_: Any, x: Any) -> Any:
    return _lanewise(_Emitter.log, x)


@intrinsic
def log_floor(_: Any, x: Any) -> Any:
    """A cheap lower bound on log(x), which is at most 0.06 off."""
    return _lanewise(_Emitter.log_floor, x)


@intrinsic
def exp(_: Any, x: Any) -> Any:
    """exp(x) for |x| < 87; the caller clamps."""
    return _lanewise(_Emitter.exp, x)


@intrinsic
def total(_: Any, x: Any) -> Any:
    """The sum of the lanes."""
    return _lanewise(lambda emitter, v: emitter.fold(emitter.builder.fadd, v), x, returns=x.dtype)


@intrinsic
def span(_: Any, x: Any) -> Any:
    """The least and the greatest of the lanes."""

    def emit(emitter: _Emitter, lanes: ir.Value) -> ir.Value:
        ends = [emitter.fold(lambda a, b, r=r: emitter.choose(r, a, b, a, b), lanes) for r in "<>"]
        return cgutils.pack_array(emitter.builder, ends)

    return _lanewise(emit, x, returns=types.UniTuple(x.dtype, 2))


@intrinsic
def product(_: Any, x: Any) -> Any:
    """The product of positive lanes, as a mantissa and a power of two."""
    pair = types.UniTuple(x.dtype, 2)
    return _lanewise(lambda e, v: cgutils.pack_array(e.builder, e.product(v)), x, returns=pair)
