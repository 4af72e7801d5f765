"""The four steps. A `Route` holds the first two, and a `Stage` the last two."""

from __future__ import annotations

from collections import defaultdict
from functools import reduce
from operator import add
from typing import Any

from torch import Tensor

from cocycle.errors import InputError, require
from cocycle.scheme.aggregation import Aggregation, Pending, Reduction, Sum
from cocycle.scheme.cells import y
from cocycle.scheme.context import Context, Place, Rank
from cocycle.scheme.expressions import Expression
from cocycle.scheme.learned import Custom
from cocycle.scheme.matrices import Matrix, through
from cocycle.scheme.notation import Printer


class Route:
    """Along each entry of a matrix goes the entry's value times the message; ``within`` combines them."""

    def __init__(self, matrix: Matrix, message: Expression = y, within: Aggregation | Custom | None = None) -> None:
        _require_aggregation("within", within)
        if not isinstance(matrix, Matrix) or any(isinstance(r, int) and r < 0 for r in (matrix.rows, matrix.columns)):
            raise InputError(
                f"A route runs along a neighbourhood between ranks from 0, such as faces(1), but got {matrix}."
            )
        if not isinstance(message, Expression) or not message.ends or "m" in message.ends:
            raise InputError(f"A message is an expression of x, y and z, but got {message}.")
        self.matrix, self.message = matrix, message
        self.within = Reduction(within) if isinstance(within, Custom) else within or Sum()

    def pending(self, context: Context) -> Pending:
        return context.once(self, lambda: self.within.within(context, self.matrix, self.message))


def _require_aggregation(step: str, given: object) -> None:
    require(
        isinstance(given, Aggregation | Custom | None), step, given, "an aggregation with its brackets, such as Mean()"
    )


class Messages(Expression):
    """``m`` is the result of step 3, and ``m[i]`` that of step 2 for route i, counted from 0."""

    def __init__(self, route: int | None = None) -> None:
        super().__init__(("m", route), ends="m")
        self.route = route

    def __reduce__(self) -> Any:
        return "m" if self.route is None else (Messages, (self.route,))

    def __getitem__(self, route: int) -> Expression:
        return Messages(route)

    def _on_cells(self, context: Context, place: Place) -> Tensor:
        stage: Stage = place.stage
        if self.route is not None:
            return _finish([stage.routes[self.route].pending(context)], context)
        if type(stage.between) is Sum:
            return _finish([route.pending(context) for route in stage.routes], context)
        return stage.merged.on_cells(context, place)

    def show(self, printer: Printer) -> str:
        return "m_x" if self.route is None else f"m^{{({self.route + 1})}}_x"


m = Messages()


def _finish(pending: list[Pending], context: Context) -> Tensor:
    """Horner's rule: sum the routes that end in the same factor, and apply it once."""
    by_factor: dict[Matrix, list[Pending]] = defaultdict(list)
    for chain, values in pending:
        if chain:
            by_factor[chain[0]].append(Pending(chain[1:], values))
    done = [values for chain, values in pending if not chain]
    return reduce(
        add, done + [through((factor,), context, _finish(rest, context)) for factor, rest in by_factor.items()]
    )


class Stage:
    """New values for the cells of one rank: routes into it, ``between`` them, and an update of x and m.

    x, y and z stand for the layer's input. To read what another stage made, write ``y[stage]``.
    A stage without routes needs its ``rank``. With ``memory``, the result goes to the next layer
    under that name, and leaves the features alone.
    """

    def __init__(
        self,
        *routes: Route,
        between: Aggregation | Custom | None = None,
        update: Expression = m,
        rank: Rank | None = None,
        memory: str | None = None,
    ) -> None:
        _require_aggregation("between", between)
        ranks = {route.matrix.rows for route in routes} | ({rank} if rank is not None else set())
        if len(ranks) != 1:
            raise InputError(
                f"A stage writes one rank, but its routes end in {sorted(map(str, ranks))}. Use a stage for each."
            )
        if not update.ends or update.ends - ({"x", "m"} if routes else {"x"}):
            raise InputError(f"An update is an expression of x and, if the stage has routes, m; but got {update}.")
        self.routes, self.update, self.rank, self.memory = routes, update, ranks.pop(), memory
        self.between = between or Sum()
        for part in update.walk():
            if isinstance(part, Messages) and part.route not in (None, *range(len(routes))):
                raise InputError(
                    f"The update reads m[{part.route}], but the stage has {len(routes)} routes, counted from 0."
                )
        if routes:
            each = [m[i] for i in range(len(routes))]
            self.merged = self.between(*each) if isinstance(self.between, Custom) else self.between.between(*each)

    def value(self, context: Context) -> Tensor:
        return self.update.on_cells(context, Place(self.rank, self))

    def label(self, printer: Printer) -> str:
        if self not in printer.names:
            printer.meet(self)
        return printer.names[self]
