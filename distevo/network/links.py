"""Counting and listing the links in a row of weights, a few at a time.

The rows are short, and LLVM's own vector loop would never start on them.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numpy.typing import NDArray

from distevo.compiled import inline
from distevo.network.lanes import intrinsic

GROUP = 8
"""The weights in a group have one bit each in a byte."""

_WORD, _BYTE = ir.IntType(32), ir.IntType(GROUP)
_WORDS = ir.VectorType(_WORD, GROUP)
_SET_BITS = np.argsort(
    ~np.arange(256)[:, None] >> np.arange(GROUP) & 1, axis=1, kind="stable"
).astype(np.uint8)
_PACKED_SET_BITS = _SET_BITS.view(np.uint64).ravel()
"""For each byte: the positions of its set bits, and then the others."""


def _repeated(builder: ir.IRBuilder, number: ir.Value) -> ir.Value:
    first = builder.insert_element(_WORDS(None), builder.trunc(number, _WORD), _WORD(0))
    return builder.shuffle_vector(first, first, _WORDS(None))


@intrinsic
def _nonzero_bits(_: Any, weights: Any, first: Any) -> Any:
    """A bit for each weight in the group from `first` of a contiguous array, read as flat."""
    if weights.layout != "C":
        return None

    def codegen(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        cells, start = context.make_array(weights)(context, builder, arguments[0]), arguments[1]
        numbers = ir.VectorType(cells.data.type.pointee, GROUP)
        left = _repeated(builder, builder.sub(cells.nitems, start))
        inside = builder.icmp_signed("<", _WORDS(list(range(GROUP))), left)
        kind = ir.FunctionType(numbers, [numbers.as_pointer(), _WORD, inside.type, numbers])
        name = f"llvm.masked.load.v{GROUP}f{weights.dtype.bitwidth}.p0"
        load = cgutils.get_or_insert_function(builder.module, kind, name)
        address = builder.bitcast(builder.gep(cells.data, [start]), numbers.as_pointer())
        group = builder.call(load, [address, _WORD(4), inside, numbers(None)])
        return builder.bitcast(builder.fcmp_unordered("!=", group, numbers(None)), _BYTE)

    return types.uint8(weights, types.intp), codegen


@intrinsic
def _count_bits(_: Any, byte: Any) -> Any:
    def codegen(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        return builder.ctpop(builder.zext(arguments[0], context.get_value_type(types.intp)))

    return types.intp(types.uint8), codegen


@intrinsic
def _store_group(_: Any, sources: Any, end: Any, packed: Any, first: Any) -> Any:
    """Write `first` plus each byte of `packed` to `sources`, from `end` on."""

    def codegen(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        data = context.make_array(sources)(context, builder, arguments[0]).data
        offsets = builder.zext(builder.bitcast(arguments[2], ir.VectorType(_BYTE, GROUP)), _WORDS)
        address = builder.bitcast(builder.gep(data, [arguments[1]]), _WORDS.as_pointer())
        builder.store(builder.add(offsets, _repeated(builder, arguments[3])), address, align=4)

    return types.void(sources, types.intp, types.uint64, types.intp), codegen


@inline
def count_links(weights: NDArray[Any]) -> int:
    count = first = 0
    while first < weights.size:
        count += _count_bits(_nonzero_bits(weights, first))
        first += GROUP
    return count


@inline
def append_links(
    weights: NDArray[Any], switched_off: NDArray[np.uint8], sources: NDArray[np.uint32], end: int
) -> int:
    """Write the positions of the links from `end` on, and return their new end. `switched_off` has
    a bit for each position to leave out. `sources` needs room for a group more."""
    for group in range((len(weights) + GROUP - 1) // GROUP):
        present = np.uint8(_nonzero_bits(weights, group * GROUP) & ~switched_off[group])
        _store_group(sources, end, _PACKED_SET_BITS[present], group * GROUP)
        end += _count_bits(present)
    return end
