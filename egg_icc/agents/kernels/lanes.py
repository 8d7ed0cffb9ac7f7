"""A number type for Numba that holds one value for each of `WIDTH` rounds: one vector register of the CPU.

Kernels are written as for a single round, and so run `WIDTH` rounds at once. They see memory through pointers, which
take `p[i]` and `p + i` as in C, and check no bounds: `jobs.py` sizes every buffer.
"""

import operator
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_FEATURES = codegen.get_host_cpu_features() if numba.config.CPU_FEATURES is None else numba.config.CPU_FEATURES
WIDTH = 16 if "+avx512f" in _FEATURES else 8

Lanes = Any
"""`WIDTH` floats."""
Tile = Any
"""A pointer to `Lanes`: one vector for each of `WIDTH` rounds."""
Floats = Any
"""A pointer to ordinary floats."""
Integers = Any
"""A pointer to 64-bit integers."""
Array = Any
"""A NumPy array, contiguous unless said otherwise."""

inner: Any = numba.njit(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)
"""For a function that only kernels call."""
inlined: Any = numba.njit(inline="always")
"""The same, compiled into each caller, so that loops over constant arguments are unrolled."""

_INT = ir.IntType(32)
_VECTOR, _INTS = ir.VectorType(ir.FloatType(), WIDTH), ir.VectorType(_INT, WIDTH)


class _LanesType(types.Type):
    pass


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


_LANES = _LanesType("Lanes")
_TILE, _FLOATS = types.CPointer(_LANES), types.CPointer(types.float32)


def _repeated(builder: Any, value: Any, kind: Any) -> Any:
    return builder.shuffle_vector(builder.insert_element(kind(None), value, _INT(0)), kind(None), _INTS(None))


def _as_lanes(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """An ordinary number has the same value in every lane."""
    return [
        value if kind == _LANES else _repeated(builder, context.cast(builder, value, kind, types.float32), _VECTOR)
        for kind, value in zip(signature.args, values, strict=True)
    ]


def _define(instruction: str, *operators: Any) -> None:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return getattr(builder, instruction)(*_as_lanes(context, builder, signature, values), flags=["contract"])

    for one in operators:
        type_callable(one)(lambda _: lambda a, b: _LANES if _LANES in (a, b) else None)
        for kinds in ((_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType)):
            lower_builtin(one, *kinds)(lower)


_define("fadd", operator.add, operator.iadd)
_define("fsub", operator.sub, operator.isub)
_define("fmul", operator.mul, operator.imul)
_define("fdiv", operator.truediv)

type_callable(operator.add)(
    lambda _: lambda a, b: a if isinstance(a, types.CPointer) and isinstance(b, types.Integer) else None
)
lower_builtin(operator.add, types.CPointer, types.Integer)(lambda _c, builder, _s, v: builder.gep(v[0], [v[1]]))


def _llvm(builder: Any, name: str, result: Any, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}"), values)


def _elementwise(build: Callable[[Any, Any], Any]) -> Any:
    return intrinsic(lambda _, x: (_LANES(x), lambda c, b, s, v: build(b, *_as_lanes(c, b, s, v))))


def _power_of_two(builder: Any, n: Any) -> Any:
    exponent = builder.add(builder.fptosi(n, _INTS), _INTS([127] * WIDTH))
    return builder.bitcast(builder.shl(exponent, _INTS([23] * WIDTH)), _VECTOR)


def _exponent(builder: Any, x: Any) -> Any:
    biased = builder.lshr(builder.bitcast(x, _INTS), _INTS([23] * WIDTH))
    return builder.sitofp(builder.sub(biased, _INTS([127] * WIDTH)), _VECTOR)


lanes = _elementwise(lambda _, x: x)
sqrt = _elementwise(lambda builder, x: _llvm(builder, f"sqrt.v{WIDTH}f32", _VECTOR, x))
floor = _elementwise(lambda builder, x: _llvm(builder, f"floor.v{WIDTH}f32", _VECTOR, x))
power_of_two, exponent = _elementwise(_power_of_two), _elementwise(_exponent)


@intrinsic
def if_less(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then if a < b else otherwise`, lane by lane."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first, second, *choices = _as_lanes(context, builder, signature, values)
        return builder.select(builder.fcmp_ordered("<", first, second), *choices)

    return _LANES(a, b, then, otherwise), build


@intrinsic
def total(_: Any, x: Any) -> Any:
    """The sum over the lanes."""

    def build(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        sums, n = values[0], WIDTH
        while (n := n // 2) > 0:
            halves = (ir.VectorType(_INT, n)([*range(start, start + n)]) for start in (0, n))
            sums = builder.fadd(*(builder.shuffle_vector(sums, sums, half) for half in halves))
        return builder.extract_element(sums, _INT(0))

    return types.float32(x), build


@intrinsic
def not_zero(_: Any, x: Any) -> Any:
    """A number with a bit for each lane that is not 0."""

    def build(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_unordered("!=", values[0], _VECTOR(None)), ir.IntType(WIDTH))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(x), build


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda _c, builder, _s, v: builder.cttz(v[0], cgutils.false_bit)


@intrinsic
def registers(_: Any) -> Any:
    """A tile of `WIDTH` vectors, which the compiler keeps in registers."""
    return _TILE(), lambda _c, builder, _s, _v: builder.bitcast(
        cgutils.alloca_once(builder, ir.ArrayType(_VECTOR, WIDTH)), _VECTOR.as_pointer()
    )


@intrinsic
def transpose(_: Any, square: Any) -> Any:
    """Transpose a tile of `WIDTH` vectors in place."""

    def build(_context: Any, builder: Any, _signature: Any, values: Any) -> None:
        places, half = [builder.gep(values[0], [_INT(i)]) for i in range(WIDTH)], WIDTH // 2
        rows = [builder.load(place) for place in places]
        zips = [_INTS([start + i // 2 + WIDTH * (i % 2) for i in range(WIDTH)]) for start in (0, half)]
        for _ in range(half.bit_length()):
            rows = [builder.shuffle_vector(rows[i], rows[i + half], order) for i in range(half) for order in zips]
        for row, place in zip(rows, places, strict=True):
            builder.store(row, place)

    return types.void(square), build


@intrinsic
def load_whole(_: Any, source: Any) -> Any:
    """`WIDTH` floats from any address."""
    return _LANES(source), lambda _c, b, _s, v: b.load(b.bitcast(v[0], _VECTOR.as_pointer()), align=4)


@intrinsic
def store_whole(_: Any, target: Any, x: Any) -> Any:
    def build(_context: Any, builder: Any, _signature: Any, values: Any) -> None:
        builder.store(values[1], builder.bitcast(values[0], _VECTOR.as_pointer()), align=4)

    return types.void(target, x), build


def _pointer_to(kind: Any) -> Any:
    """A cast from an address, or from another pointer."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        cast = builder.inttoptr if isinstance(signature.args[0], types.Integer) else builder.bitcast
        return cast(values[0], context.get_value_type(kind))

    return intrinsic(lambda _, source: (kind(source), build))


tile, floats = _pointer_to(_TILE), _pointer_to(_FLOATS)
integers, tensors = _pointer_to(types.CPointer(types.int64)), _pointer_to(types.CPointer(_FLOATS))


def _in_row(context: Any, builder: Any, signature: Any, values: Any) -> tuple[Any, Any, Any]:
    """The address of `row[start]`, whether a whole vector fits from there, and a mask of the lanes that do."""
    row = context.make_array(signature.args[0])(context, builder, values[0])
    address = builder.bitcast(builder.gep(row.data, [values[1]]), _VECTOR.as_pointer())
    left = builder.trunc(builder.sub(builder.extract_value(row.shape, 0), values[1]), _INT)
    mask = builder.icmp_signed("<", _INTS([*range(WIDTH)]), _repeated(builder, left, _INTS))
    return address, builder.icmp_signed(">=", left, _INT(WIDTH)), mask


@intrinsic
def load(_: Any, row: Any, start: Any) -> Any:
    """`row[start : start + WIDTH]` of a contiguous array. Lanes past the row's end are 0."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, fits, mask = _in_row(context, builder, signature, values)
        result = cgutils.alloca_once(builder, _VECTOR)
        with builder.if_else(fits, likely=True) as (whole, part):
            with whole:
                builder.store(builder.load(address, align=4), result)
            with part:
                masked = _llvm(builder, f"masked.load.v{WIDTH}f32.p0", _VECTOR, address, _INT(4), mask, _VECTOR(None))
                builder.store(masked, result)
        return builder.load(result)

    return _LANES(row, types.int64), build


@intrinsic
def store(_: Any, row: Any, start: Any, x: Any) -> Any:
    """`row[start : start + WIDTH] = x`. Lanes past the row's end are left out."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address, fits, mask = _in_row(context, builder, signature, values)
        with builder.if_else(fits, likely=True) as (whole, part):
            with whole:
                builder.store(values[2], address, align=4)
            with part:
                _llvm(builder, f"masked.store.v{WIDTH}f32.p0", ir.VoidType(), values[2], address, _INT(4), mask)

    return types.void(row, types.int64, x), build
