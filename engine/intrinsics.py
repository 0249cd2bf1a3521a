"""Instructions and system calls that Numba has no name for. Only kernels can call them."""

import os
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic as _intrinsic

intrinsic: Callable[[Any], Any] = _intrinsic
_YIELD = "SwitchToThread" if os.name == "nt" else "sched_yield"

_I32 = ir.IntType(32)
LANES = 16
_LANES = ir.VectorType(_I32, LANES)
_PAIR = ir.VectorType(ir.IntType(64), 2)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Of the element, in the array that is the first argument, at the index that is the second."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(array.data, [arguments[1]])


def _call(builder: Any, name: str, *arguments: Any) -> None:
    kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
    builder.call(builder.module.declare_intrinsic(name, fnty=kind), arguments)


@intrinsic
def atomic_read(_: Any, array: Any, index: Any) -> Any:
    """Whatever a thread wrote before its `atomic_add` is there to see once the sum is."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load_atomic(_address(context, builder, signature, arguments), "acquire", 8)

    return types.int64(array, types.int64), emit


@intrinsic
def atomic_add(_: Any, array: Any, index: Any, amount: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        return builder.atomic_rmw("add", address, arguments[2], "acq_rel")

    return types.int64(array, types.int64, types.int64), emit


@intrinsic
def atomic_claim(_: Any, array: Any, index: Any, ticket: Any) -> Any:
    """Adds 1 if the element still equals `ticket`, and says whether it did."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, ticket = _address(context, builder, signature, arguments), arguments[2]
        swap = builder.cmpxchg(address, ticket, builder.add(ticket, ticket.type(1)), "acq_rel", "acquire")
        return builder.extract_value(swap, 1)

    return types.boolean(array, types.int64, types.int64), emit


@intrinsic
def give_way(_: Any) -> Any:
    """For a loop that waits: any other thread that wants the core gets it."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        _call(builder, _YIELD)

    return types.void(), emit


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.bitcast(
            _address(context, builder, signature, arguments), ir.IntType(8).as_pointer()
        )
        reading, into_every_cache, data = _I32(0), _I32(3), _I32(1)
        _call(builder, "llvm.prefetch.p0", address, reading, into_every_cache, data)

    return types.void(array, types.uint64), emit


@intrinsic
def add_pair(_: Any, array: Any, index: Any, first: Any, second: Any) -> Any:
    """Adds to two neighbouring 64-bit integers with one load and one store."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, arguments), _PAIR.as_pointer())
        pair = builder.insert_element(_PAIR(None), arguments[2], _I32(0))
        pair = builder.insert_element(pair, arguments[3], _I32(1))
        builder.store(builder.add(builder.load(address, align=8), pair), address, align=8)

    return types.void(array, types.uint64, types.int64, types.int64), emit


@intrinsic
def copy_record(_: Any, source: Any, target: Any) -> Any:
    """With one load and one store. Numba would go byte by byte."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        whole = ir.VectorType(ir.IntType(64), source.size // 8).as_pointer()
        origin, destination = (builder.bitcast(each, whole) for each in arguments)
        builder.store(builder.load(origin, align=8), destination, align=8)

    return types.void(source, target), emit


@intrinsic
def count_below(_: Any, array: Any, index: Any, limit: Any) -> Any:
    """How many of `LANES` 32-bit integers, from that index, are less than `limit`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = builder.bitcast(_address(context, builder, signature, arguments), _LANES.as_pointer())
        limits = builder.insert_element(_LANES(None), arguments[2], _I32(0))
        limits = builder.shuffle_vector(limits, limits, _LANES(None))
        below = builder.icmp_unsigned("<", builder.load(address, align=4), limits)
        return builder.zext(builder.ctpop(builder.bitcast(below, ir.IntType(LANES))), ir.IntType(64))

    return types.uint64(array, types.uint64, types.uint32), emit
