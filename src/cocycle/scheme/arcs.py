"""The arcs of a graph as a neighbourhood, with the weights and directions of its edges."""

from typing import Literal

import torch
from torch import Tensor

from cocycle import ops
from cocycle.errors import InputError
from cocycle.scheme.context import Context, Pairs
from cocycle.scheme.matrices import Matrix
from cocycle.scheme.notation import Printer
from cocycle.topology import Complex

Way = Literal["in", "out"] | None
Normalize = Literal["mean", "symmetric"] | None


class Arcs(Matrix):
    nonnegative = True

    def __init__(self, way: Way, normalize: Normalize) -> None:
        super().__init__(0, 0, ("arcs", way, normalize), fixed=False)
        self.way, self.normalize = way, normalize

    def pairs(self, context: Context) -> Pairs:
        K = context.K
        edges = K.structure.remember("edges of arcs", lambda: ops.Pattern(K.arcs.indptr, K.arcs.edge, K.count(1)))
        return Pairs(self.operator(context), {"x": 0, "y": 0, "z": 1}, edges)

    def kept(self, context: Context) -> Tensor | None:
        if self.way is None:
            return None
        K, arcs = context.K, context.K.arcs
        if not arcs.entries:
            return context.like.new_zeros(0, dtype=torch.bool)
        if 1 not in K.flows:
            raise InputError(
                "A directed layer reads the edges' directions from their last flow, and this complex has none. "
                'Build it as `cocycle.graph(arcs, flows=ones, merge="sum")`, or set directed=false.'
            )
        signs = K.structure.remember(
            "arcs at heads",
            lambda: ops.Operator(arcs, torch.from_numpy(2.0 * (K.edges[arcs.edge, 1] == arcs.rows) - 1)),
        )
        inward = signs.like(context.like).values * arcs.from_edges(K.flows[1][:, -1])
        return inward >= 0 if self.way == "in" else inward <= 0

    def _operator(self, context: Context) -> ops.Operator:
        K = context.K
        if self.way is None and 1 not in K.weights:
            return K.structure.remember(self, lambda: self._unweighted(K))
        values = K.arcs.from_edges(K.weights[1].to(context.like)) if 1 in K.weights else context.like.new_ones(())
        kept = self.kept(context)
        return self._normalized(K.arcs, values if kept is None else values * kept)

    def _unweighted(self, K: Complex) -> ops.Operator:
        with torch.inference_mode(False):  # it is cached, and may later meet autograd
            return self._normalized(K.arcs, torch.ones(K.arcs.entries, dtype=torch.float64, device="cpu"))

    def _normalized(self, arcs: ops.Arcs, values: Tensor) -> ops.Operator:
        def totals(end: str) -> Tensor:
            index = arcs.index(end, values.device)
            sums = values.new_zeros(arcs.shape[0]).index_add(0, index, values)
            return torch.where(sums > 0, sums, 1).index_select(0, index)

        if self.normalize == "symmetric":
            return ops.Operator(arcs, values * (totals("rows") * totals("columns")).rsqrt())
        return ops.Operator(arcs, values / totals("rows") if self.normalize else values)

    def show(self, printer: Printer) -> str:
        name = f"A_{{{self.way}}}" if self.way else "A"
        return {"mean": f"rn({name})", "symmetric": f"sn({name})", None: name}[self.normalize]


def arcs(way: Way = None, normalize: Normalize = None) -> Matrix:
    """Each node receives messages from its neighbours y, along the edges z, times their weights.

    With ``way="in"`` only from those with an arc to it, and with ``"out"`` from those that it has an arc to. The last
    flow of an edge is its direction, or 0 if it goes both ways. ``normalize`` is as `rn` or `sn`, but faster.
    """
    return Arcs(way, normalize)
