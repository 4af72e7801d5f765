"""Small matrices held in vector registers, so that a kernel can read like its formula.

Left to itself, LLVM vectorises a loop over 22 channels or a 3 × 3 block poorly. A tile is a
numba value of fixed shape, one vector per row, with ``@``, ``.T``, ``abs`` and entrywise
arithmetic. A *block* is a d × d tile; a diagonal one stores just its diagonal. A *panel* is
a d × LANES slice of a cell's d × f features, zero past the last channel. A *line* is one
whole row of an array, folded into as many vectors as it needs.

Shapes must be known when compiling, so loads take ``d`` as a `Size`: a tuple of that length.
Arrays are C-contiguous, and indices are not checked. A matrix is read as if its rows came in
groups of d.
"""

import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import intrinsic, lower_builtin, lower_getattr, models, register_model, type_callable

LANES = 32
CACHE_LINE = 64

Size = tuple[int, ...]
Value = Any  # an LLVM value
Context = Any  # numba's typing or target context
Intrinsic = tuple[Any, Callable[..., Value]]  # a signature and its code generator

_I32, _I64 = ir.IntType(32), ir.IntType(64)
_FUSABLE = ("contract",)


def size(d: int) -> Size:
    return (0,) * d


def panels_of(x: Any) -> Size:
    """How many vectors a row of an array fills."""
    return size(-(-x.shape[-1] // LANES))


class Tile(types.Type):
    def __init__(self, dtype: Any, rows: int, columns: int, diagonal: bool = False) -> None:
        self.dtype, self.rows, self.columns, self.diagonal = dtype, rows, columns, diagonal
        self.vectors = 1 if diagonal else rows
        self.vector = ir.VectorType(ir.FloatType() if dtype == types.float32 else ir.DoubleType(), columns)
        self.storage = ir.ArrayType(self.vector, self.vectors)
        super().__init__(f"Tile({dtype}, {rows}, {columns}, {diagonal})")

    def unpack(self, builder: Any, tile: Value) -> list[Value]:
        return [builder.extract_value(tile, row) for row in range(self.vectors)]

    def pack(self, builder: Any, vectors: list[Value]) -> Value:
        return cgutils.pack_array(builder, vectors)

    def call(self, builder: Any, name: str, result: Any, *arguments: Value, **flags: Any) -> Value:
        """Call the LLVM intrinsic that fits this tile's vectors."""
        name = f"llvm.{name}.v{self.columns}f{self.dtype.bitwidth}"
        kind = ir.FunctionType(result, [argument.type for argument in arguments])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments, **flags)


@register_model(Tile)
class _TileModel(models.PrimitiveModel):
    def __init__(self, manager: Any, tile: Tile) -> None:
        super().__init__(manager, tile, tile.storage)


def _vector(builder: Any, scalars: list[Value]) -> Value:
    vector = ir.Constant(ir.VectorType(scalars[0].type, len(scalars)), ir.Undefined)
    for lane, scalar in enumerate(scalars):
        vector = builder.insert_element(vector, scalar, _I32(lane))
    return vector


def _spread(builder: Any, vector: Value, lane: int, lanes: int) -> Value:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_I32, lanes), [lane] * lanes))


# Memory


def _addresses(context: Context, builder: Any, kind: Any, array: Value, i: Value, tile: Tile) -> list[Value]:
    """Where each row of ``array[i]`` starts."""
    array = context.make_array(kind)(context, builder, array)
    length = builder.extract_value(array.shape, kind.ndim - 1)
    first = builder.mul(i, _I64(tile.vectors))
    rows = [builder.add(first, _I64(row)) for row in range(tile.vectors)]
    return [builder.gep(array.data, [builder.mul(row, length)]) for row in rows]


def _pointer(builder: Any, address: Value, tile: Tile) -> Value:
    return builder.bitcast(address, tile.vector.as_pointer())


def _existing(context: Context, builder: Any, kind: Any, array: Value, start: Value) -> Value:
    """The mask of the lanes, from some channel on, that the array has."""
    channels = builder.extract_value(context.make_array(kind)(context, builder, array).shape, kind.ndim - 1)
    left = _spread(builder, _vector(builder, [builder.trunc(builder.sub(channels, start), _I32)]), 0, LANES)
    return builder.icmp_signed("<", ir.Constant(left.type, list(range(LANES))), left)


def _window(context: Context, builder: Any, kind: Any, arguments: Any, tile: Tile) -> list[tuple[Value, Value]]:
    """For each row of a panel, a pointer and a mask."""
    array, i, start = arguments[:3]
    rows, mask = _addresses(context, builder, kind, array, i, tile), _existing(context, builder, kind, array, start)
    return [(_pointer(builder, builder.gep(row, [start]), tile), mask) for row in rows]


def _folds(context: Context, builder: Any, kind: Any, arguments: Any, tile: Tile) -> list[tuple[Value, Value]]:
    """The same for a line, where only the last vector can run past the end."""
    (array, i), starts = arguments[:2], [_I64(fold * LANES) for fold in range(tile.rows)]
    (row,) = _addresses(context, builder, kind, array, i, Tile(tile.dtype, 1, LANES))
    last = _existing(context, builder, kind, array, starts[-1])
    masks = [*[ir.Constant(last.type, True)] * (tile.rows - 1), last]
    return [(_pointer(builder, builder.gep(row, [at]), tile), mask) for at, mask in zip(starts, masks, strict=True)]


def _loader(kind: Any, tile: Tile, places: Callable[..., Any]) -> Callable[..., Value]:
    def generate(context: Context, builder: Any, _: Any, arguments: Any) -> Value:
        zero, found = ir.Constant(tile.vector, None), places(context, builder, kind, arguments, tile)
        loads = [tile.call(builder, "masked.load", tile.vector, at, _I32(4), mask, zero) for at, mask in found]
        return tile.pack(builder, loads)

    return generate


def _storer(kind: Any, tile: Tile, places: Callable[..., Any]) -> Callable[..., Value]:
    def generate(context: Context, builder: Any, _: Any, arguments: Any) -> Value:
        found = places(context, builder, kind, arguments, tile)
        for (at, mask), vector in zip(found, tile.unpack(builder, arguments[-1]), strict=True):
            tile.call(builder, "masked.store", ir.VoidType(), vector, at, _I32(4), mask)
        return context.get_dummy_value()

    return generate


@intrinsic
def block(_: Context, array: Any, i: Any, d: Any) -> Intrinsic:
    """``array[i]``: a diagonal block from an n × d array, a full one from n × d × d."""
    tile = Tile(array.dtype, len(d), len(d), diagonal=array.ndim == 2)

    def generate(context: Context, builder: Any, _: Any, arguments: Any) -> Value:
        rows = _addresses(context, builder, array, arguments[0], arguments[1], tile)
        return tile.pack(builder, [builder.load(_pointer(builder, row, tile), align=4) for row in rows])

    return tile(array, types.int64, d), generate


@intrinsic
def put_block(_: Context, array: Any, i: Any, tile: Tile) -> Intrinsic | None:
    def generate(context: Context, builder: Any, _: Any, arguments: Any) -> Value:
        rows = _addresses(context, builder, array, arguments[0], arguments[1], tile)
        for row, vector in zip(rows, tile.unpack(builder, arguments[2]), strict=True):
            builder.store(vector, _pointer(builder, row, tile), align=4)
        return context.get_dummy_value()

    fits = tile.diagonal == (array.ndim == 2) and tile.dtype == array.dtype
    return (types.none(array, types.int64, tile), generate) if fits else None


@intrinsic
def zero_block(_: Context, array: Any, d: Any) -> Intrinsic:
    """A zero of the kind that `block` reads from this array."""
    tile = Tile(array.dtype, len(d), len(d), diagonal=array.ndim == 2)
    return tile(array, d), lambda *_: ir.Constant(tile.storage, None)


@intrinsic
def panel(_: Context, array: Any, i: Any, start: Any, d: Any) -> Intrinsic:
    """``array[i, :, start : start + LANES]``."""
    tile = Tile(array.dtype, len(d), LANES)
    return tile(array, types.int64, types.int64, d), _loader(array, tile, _window)


@intrinsic
def put_panel(_: Context, array: Any, i: Any, start: Any, tile: Tile) -> Intrinsic:
    return types.none(array, types.int64, types.int64, tile), _storer(array, tile, _window)


@intrinsic
def line(_: Context, array: Any, i: Any, panels: Any) -> Intrinsic:
    """``array[i, 0]``, given the `panels_of` the array."""
    tile = Tile(array.dtype, len(panels), LANES)
    return tile(array, types.int64, panels), _loader(array, tile, _folds)


@intrinsic
def put_line(_: Context, array: Any, i: Any, tile: Tile) -> Intrinsic:
    return types.none(array, types.int64, tile), _storer(array, tile, _folds)


@intrinsic
def ones_line(_: Context, array: Any, panels: Any) -> Intrinsic:
    """1 in each lane that a line of this array fills."""
    tile = Tile(array.dtype, len(panels), LANES)

    def generate(context: Context, builder: Any, _: Any, arguments: Any) -> Value:
        masks = (_existing(context, builder, array, arguments[0], _I64(fold * LANES)) for fold in range(tile.rows))
        return tile.pack(builder, [builder.uitofp(mask, tile.vector) for mask in masks])

    return tile(array, panels), generate


@intrinsic
def zero_panel(_: Context, array: Any, d: Any) -> Intrinsic:
    tile = Tile(array.dtype, len(d), LANES)
    return tile(array, d), lambda *_: ir.Constant(tile.storage, None)


@intrinsic
def column(_: Context, array: Any, first: Any, stride: Any, d: Any) -> Intrinsic:
    """A d × 1 tile of numbers ``stride`` apart, counting through the array as if it were flat."""
    tile = Tile(array.dtype, len(d), 1)

    def generate(context: Context, builder: Any, _: Any, arguments: Any) -> Value:
        data = context.make_array(array)(context, builder, arguments[0]).data
        places = [builder.add(arguments[1], builder.mul(arguments[2], _I64(row))) for row in range(tile.rows)]
        return tile.pack(builder, [_vector(builder, [builder.load(builder.gep(data, [at]))]) for at in places])

    return tile(array, types.int64, types.int64, d), generate


def _fetch(builder: Any, address: Value) -> None:
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _I32, _I32, _I32])
    fetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(fetch, [builder.bitcast(address, cgutils.voidptr_t), _I32(0), _I32(3), _I32(1)])  # data, to read


@intrinsic
def touch(_: Context, array: Any, position: Any) -> Intrinsic:
    """Starts fetching one number, counting through the array as if it were flat. Past its end, that does no harm."""

    def generate(context: Context, builder: Any, _: Any, arguments: Any) -> Value:
        _fetch(builder, builder.gep(context.make_array(array)(context, builder, arguments[0]).data, [arguments[1]]))
        return context.get_dummy_value()

    return types.none(array, types.int64), generate


def _prefetcher(whole_panels: bool) -> Callable[..., None]:
    """Starts fetching ``array[i]``, which on a large graph is rarely in the cache."""

    @intrinsic
    def prefetch(_: Context, array: Any, i: Any) -> Intrinsic:
        def generate(context: Context, builder: Any, _: Any, arguments: Any) -> Value:
            fields = context.make_array(array)(context, builder, arguments[0])
            stride = extent = builder.extract_value(fields.strides, 0)
            first = builder.gep(builder.bitcast(fields.data, cgutils.voidptr_t), [builder.mul(arguments[1], stride)])
            if whole_panels:  # a masked load also waits for the lines under its idle lanes
                idle = builder.and_(builder.neg(builder.extract_value(fields.shape, 2)), _I64(LANES - 1))
                extent = builder.add(stride, builder.mul(idle, fields.itemsize))
            with cgutils.for_range_slice(builder, _I64(0), extent, _I64(CACHE_LINE)) as (offset, _):
                _fetch(builder, builder.gep(first, [offset]))
            _fetch(builder, builder.gep(first, [builder.sub(extent, _I64(1))]))
            return context.get_dummy_value()

        return types.none(array, types.int64), generate

    return prefetch


prefetch, prefetch_panels = _prefetcher(whole_panels=False), _prefetcher(whole_panels=True)


# Arithmetic


def _define(function: Any, *kinds: Any, result: Callable[..., Any]) -> Callable[[Any], None]:
    """Teach numba a Python function of tiles, from a rule on their lists of row vectors."""

    def register(rule: Callable[..., list[Value]]) -> None:
        def fits(*given: Any) -> Any:
            return result(*given) if all(map(isinstance, given, kinds)) else None

        def generate(context: Context, builder: Any, signature: Any, arguments: Any) -> Value:
            tile = signature.return_type
            operands = [
                kind.unpack(builder, value)
                if isinstance(kind, Tile)
                else context.cast(builder, value, kind, tile.dtype)
                for kind, value in zip(signature.args, arguments, strict=True)
            ]
            return tile.pack(builder, rule(builder, signature.args, *operands))

        typer = (lambda a: fits(a)) if len(kinds) == 1 else (lambda a, b: fits(a, b))
        type_callable(function)(lambda _: typer)
        lower_builtin(function, *kinds)(generate)

    return register


def _entrywise(function: Any, instruction: str) -> None:
    @_define(function, Tile, Tile, result=lambda a, b: a if a == b else None)
    def rule(builder: Any, _: Any, a: list[Value], b: list[Value]) -> list[Value]:
        return [getattr(builder, instruction)(x, y, flags=_FUSABLE) for x, y in zip(a, b, strict=True)]


_entrywise(operator.add, "fadd")
_entrywise(operator.iadd, "fadd")
_entrywise(operator.sub, "fsub")
_entrywise(operator.isub, "fsub")
_entrywise(operator.mul, "fmul")


@_define(operator.mul, types.Number, Tile, result=lambda _, tile: tile)
def _scale(builder: Any, kinds: Any, scalar: Value, a: list[Value]) -> list[Value]:
    factor = _spread(builder, _vector(builder, [scalar]), 0, kinds[1].columns)
    return [builder.fmul(factor, row, flags=_FUSABLE) for row in a]


@_define(operator.neg, Tile, result=lambda tile: tile)
def _negate(builder: Any, _: Any, a: list[Value]) -> list[Value]:
    return [builder.fneg(row) for row in a]


@_define(abs, Tile, result=lambda tile: tile)
def _absolute(builder: Any, kinds: Any, a: list[Value]) -> list[Value]:
    return [kinds[0].call(builder, "fabs", row.type, row) for row in a]


def _product_type(a: Tile, b: Tile) -> Tile | None:
    return Tile(a.dtype, a.rows, b.columns, a.diagonal and b.diagonal) if a.columns == b.rows else None


@_define(operator.matmul, Tile, Tile, result=_product_type)
def _multiply(builder: Any, kinds: Any, a: list[Value], b: list[Value]) -> list[Value]:
    def term(weights: Value, k: int) -> Value:
        return builder.fmul(_spread(builder, weights, k, kinds[1].columns), b[k], flags=_FUSABLE)

    def add(x: Value, y: Value) -> Value:
        return builder.fadd(x, y, flags=_FUSABLE)

    if kinds[1].diagonal:
        return [builder.fmul(row, b[0], flags=_FUSABLE) for row in a]
    if kinds[0].diagonal:
        return [term(a[0], k) for k in range(len(b))]
    return [reduce(add, (term(row, k) for k in range(len(b)))) for row in a]


@infer_getattr
class _Attributes(AttributeTemplate):
    key = Tile

    def resolve_T(self, tile: Tile) -> Tile | None:
        return tile if tile.rows == tile.columns else None


@lower_getattr(Tile, "T")
def _transpose(context: Context, builder: Any, tile: Tile, value: Value) -> Value:
    if tile.diagonal:
        return value
    rows = tile.unpack(builder, value)
    columns = [[builder.extract_element(row, _I32(j)) for row in rows] for j in range(tile.columns)]
    return tile.pack(builder, [_vector(builder, column) for column in columns])


@intrinsic
def dots(_: Context, a: Tile, b: Tile, array: Any) -> Intrinsic:
    """``a @ b.T`` as a block that the array can hold: only its diagonal, for an n × d array."""
    tile = Tile(a.dtype, a.rows, a.rows, diagonal=array.ndim == 2)

    def generate(context: Context, builder: Any, _: Any, arguments: Any) -> Value:
        left, right = a.unpack(builder, arguments[0]), b.unpack(builder, arguments[1])

        def dot(x: Value, y: Value) -> Value:
            return _sum(builder, a, builder.fmul(x, y))

        if a.diagonal:
            return tile.pack(builder, [builder.fmul(left[0], right[0])])
        if tile.diagonal:
            return tile.pack(builder, [_vector(builder, list(map(dot, left, right)))])
        return tile.pack(builder, [_vector(builder, [dot(x, y) for y in right]) for x in left])

    return tile(a, b, array), generate


@intrinsic
def positive(_: Context, tile: Tile) -> Intrinsic:
    """A bit for each lane of a one-row panel, set unless it is at most 0. A NaN passes, so that it is noticed."""

    def generate(context: Context, builder: Any, _: Any, arguments: Any) -> Value:
        (row,) = tile.unpack(builder, arguments[0])
        return builder.bitcast(builder.fcmp_unordered(">", row, ir.Constant(tile.vector, None)), _I32)

    return types.int32(tile), generate


@intrinsic
def where(_: Context, bits: Any, tile: Tile) -> Intrinsic:
    """The panel, with zeros in the lanes whose bits are not set."""

    def generate(context: Context, builder: Any, _: Any, arguments: Any) -> Value:
        mask, zero = builder.bitcast(arguments[0], ir.VectorType(ir.IntType(1), LANES)), ir.Constant(tile.vector, None)
        return tile.pack(builder, [builder.select(mask, row, zero) for row in tile.unpack(builder, arguments[1])])

    return tile(types.int32, tile), generate


@intrinsic
def total(_: Context, tile: Tile) -> Intrinsic:
    """The sum of a tile's entries."""

    def generate(context: Context, builder: Any, _: Any, arguments: Any) -> Value:
        return _sum(builder, tile, reduce(partial(builder.fadd, flags=_FUSABLE), tile.unpack(builder, arguments[0])))

    return tile.dtype(tile), generate


def _sum(builder: Any, tile: Tile, vector: Value) -> Value:
    zero = tile.vector.element(-0.0)
    return tile.call(builder, "vector.reduce.fadd", zero.type, zero, vector, fastmath=("reassoc",))
