"""What can be read off a scheme without running it: the ranks that it involves, and its receptive field."""

from collections.abc import Hashable, Iterator, Sequence
from math import ceil, inf
from typing import Any, NamedTuple

from cocycle.scheme.aggregation import GraphNetwork, Mean, Reduction, Sum
from cocycle.scheme.arcs import Arcs
from cocycle.scheme.attention import Softmax
from cocycle.scheme.cells import INITIAL
from cocycle.scheme.context import Rank
from cocycle.scheme.expressions import Expression, Lookup, Operation, Oriented
from cocycle.scheme.learned import Application, Custom
from cocycle.scheme.matrices import Computed, Diagonal, Fixed, Matrix, Product, Transposed
from cocycle.scheme.neighbourhoods import UNSIGNED, Dropped, Triples
from cocycle.scheme.steps import Messages, Route, Stage
from cocycle.topology import Complex


def _parts(stages: Sequence[Stage]) -> Iterator[Stage | Expression | Matrix]:
    """Every stage, expression and matrix that the stages depend on."""
    waiting: list[Any] = list(stages)
    seen = set()
    while waiting:
        part = waiting.pop()
        if isinstance(part, Stage | Expression | Matrix) and id(part) not in seen:
            seen.add(id(part))
            yield part
            if isinstance(part, Stage):
                waiting += [part.update, *(each for route in part.routes for each in (route.matrix, route.message))]
            else:
                waiting += [*part.parts, getattr(part, "identity", None)]
            if isinstance(part, Softmax):
                waiting += [part.score, part.factor]


def highest_rank(stages: Sequence[Stage]) -> int:
    """The highest rank involved, even if only as the cells that neighbours share."""
    ranks: list[Rank] = []
    for part in _parts(stages):
        if isinstance(part, Stage):
            ranks.append(part.rank)
        elif isinstance(part, Matrix):
            ranks += [part.rows, part.columns, part.via if isinstance(part, Triples) else 0]
    return max(rank for rank in ranks if isinstance(rank, int))


def may_read_signs(stages: Sequence[Stage]) -> bool:
    """Whether they need oriented cells. A matrix of the user's own is assumed to."""
    return any(
        isinstance(part, Oriented | Arcs)
        or type(part) is Computed
        or (isinstance(part, Fixed) and part.make not in UNSIGNED)
        for part in _parts(stages)
    )


def has_rows_per_edge(stages: Sequence[Stage]) -> bool:
    """Whether a layer on a graph may hold features or a message for each edge, and not only for each node."""
    routes = [route for part in _parts(stages) if isinstance(part, Stage) for route in part.routes]
    return any(
        (route.matrix.rows, route.matrix.columns) != (0, 0)
        or route.message.ends != {"y"}
        or type(route.within) not in (Sum, Mean)
        for route in routes
    )


def receptive_field(layers: Sequence[Sequence[Stage]]) -> int | None:
    """The hops that a `SchemeNetwork` of these layers reads round a node, or round the ends of an edge, of a graph.

    None if it may read the whole graph, or involves higher cells, or holds code that cannot be inspected.
    """
    # Distances are counted in half hops, from a node to an edge at it. An edge starts from its ends.
    radii: dict[Hashable, float] = {0: 0, 1: 1, (INITIAL, 0): 0, (INITIAL, 1): 1}
    for stages in layers:
        layer = _Radii(radii)
        radii = radii | {(s.memory, s.rank) if s.memory else s.rank: layer.of_stage(s) for s in stages}
    written = {stage.rank for stage in layers[-1] if not stage.memory}
    if not written <= {0, 1}:
        return None
    # A model that writes no nodes predicts them from their edges.
    radius = max(radii[0], radii[1] - 1 if 0 in written else radii[1] + 1)
    return None if radius == inf else ceil(radius / 2)


class _Extent(NamedTuple):
    """How far apart a matrix's receivers and senders lie, and the radii that determine a row and a column."""

    span: float
    row: float
    column: float


_UNKNOWN = _Extent(inf, inf, inf)

_Ends = dict[str, tuple[Rank, float]]
"""The rank of each of x, y and z, and its distance from x."""


class _Radii:
    """For each value in one layer, the radius round its cell outside which nothing affects it."""

    def __init__(self, inputs: dict[Hashable, float]) -> None:
        self.inputs = inputs
        self.stages: dict[Stage, float] = {}

    def of_stage(self, stage: Stage) -> float:
        if stage not in self.stages:
            on_graph = stage.rank in (0, 1)
            self.stages[stage] = self._of(stage.update, {"x": (stage.rank, 0)}, stage) if on_graph else inf
        return self.stages[stage]

    def _of(self, expression: Expression, ends: _Ends, stage: Stage | None = None) -> float:
        if not _is_rowwise(expression):
            return inf
        if isinstance(expression, Lookup):
            rank, distance = ends[expression.end]
            return distance + self._of_lookup(expression.identity, rank)
        if isinstance(expression, Messages) and stage is not None:
            if expression.route is None:
                return self._of(stage.merged, ends, stage)
            return self._of_route(stage.routes[expression.route])
        return max((self._of(part, ends, stage) for part in expression.parts), default=0)

    def _of_lookup(self, identity: Hashable, rank: Rank) -> float:
        match identity:
            case Stage():
                return self.of_stage(identity)
            case Matrix():
                return self._extent(identity).row
            case "features":
                return self.inputs.get(rank, inf)
            case "initial":
                return self.inputs.get((INITIAL, rank), inf)
            case ("memory", name):
                return self.inputs.get((name, rank), 0)
            case "weight" | ("type", _):
                return 0
        return inf

    def _of_route(self, route: Route) -> float:
        return self._along(route.matrix, route.message) if _is_rowwise(route.within) else inf

    def _along(self, matrix: Matrix, expression: Expression) -> float:
        extent = self._extent(matrix)
        ends: _Ends = {"x": (matrix.rows, 0), "y": (matrix.columns, extent.span), "z": (int(matrix.rows == 0), 1)}
        return max(extent.row, self._of(expression, ends))

    def _extent(self, matrix: Matrix) -> _Extent:
        if not _is_ours(matrix) or not {matrix.rows, matrix.columns} <= {0, 1}:
            return _UNKNOWN
        parts = [self._extent(part) for part in matrix.parts]
        match matrix:
            case Fixed():
                return _Extent(1, 1, 1) if matrix.make in (Complex.boundary, Complex.incidence) else _UNKNOWN
            case Arcs():
                return _Extent(2, 4 if matrix.normalize == "symmetric" else 2, 4 if matrix.normalize else 2)
            case Triples():
                return _Extent(2, 2, 2) if matrix.via in (0, 1) else _UNKNOWN
            case Computed() if not isinstance(matrix, Dropped):
                return _UNKNOWN
            case Transposed():
                return _Extent(parts[0].span, parts[0].column, parts[0].row)
            case Product():
                span, row, column = parts[0]
                for part in parts[1:]:
                    row, column = max(row, span + part.row), max(part.column, part.span + column)
                    span += part.span
                return _Extent(span, row, column)
            case Softmax():
                factor = 0 if matrix.factor is None else self._extent(matrix.factor).row
                row = max(self._along(matrix.neighbourhood, matrix.score), factor)
                return _Extent(parts[0].span, row, parts[0].span + row)
            case Diagonal():
                if isinstance(matrix.identity, Expression):
                    radius = self._of(matrix.identity, {"x": (matrix.rank, 0)})
                else:  # one that has no parts is the identity, or a bound on the whole complex's spectrum
                    radius = max((part.row for part in parts), default=0 if matrix.identity == "identity" else inf)
                return _Extent(0, radius, radius)
        return _Extent(*map(max, zip(*parts, strict=True))) if parts else _UNKNOWN


def _is_ours(part: object) -> bool:
    return type(part).__module__.startswith("cocycle.scheme.")


def _is_rowwise(part: object) -> bool:
    """Whether each row of the result is known to depend on the same row of the arguments alone, in evaluation."""
    if not _is_ours(part) or isinstance(part, GraphNetwork):
        return False
    if isinstance(part, Application):
        return _is_rowwise(part.learned)
    if isinstance(part, Reduction):
        return _is_rowwise(part.module)
    return part.rowwise if isinstance(part, Custom | Operation) else True
