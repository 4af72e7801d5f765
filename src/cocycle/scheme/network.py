"""A whole model from a scheme: features for every rank, and a stack of layers."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from cocycle import ops
from cocycle.errors import InputError
from cocycle.nn import Dense, Dropout, Model, Trunk
from cocycle.ops.pattern import ranges
from cocycle.scheme.cells import INITIAL
from cocycle.scheme.context import MAX_PAIRS
from cocycle.scheme.scheme import Orientation, Scheme, require_rank
from cocycle.topology import Complex, Features, lift
from cocycle.topology.neighbourhoods import mean_over


class SchemeNetwork(Model):
    """One layer per scheme or, if ``shared``, the first scheme's layer that many times.

    Every rank that the layers read starts from the nodes. For an invariant scheme, a cell takes the
    mean of its nodes, plus a map of its own features and of the sizes of its flows. An equivariant
    scheme needs flows: an edge takes the difference of its ends, a higher cell the circulation of
    the rank below, and given features can only scale that.

    Parameters
    ----------
    channels, flow_channels
        The number of features, and of flows, on each rank.
    activate
        Apply ReLU between layers, for schemes that end without an activation.
    layer_norm
        Normalise what each layer writes, for schemes whose sums grow with the degree. Flows are left alone.
    singletons
        Give each node of a hypergraph a hyperedge of its own, which acts as a self-loop.
    trunk
        Put each layer in a block of the residual `Trunk`, which has its own activations and normalisation.
    """

    def __init__(
        self,
        schemes: Sequence[Scheme],
        channels: Mapping[int, int],
        width: int = 64,
        *,
        flow_channels: Mapping[int, int] | None = None,
        shared: bool = False,
        activate: bool = False,
        layer_norm: bool = False,
        singletons: bool = False,
        trunk: bool = False,
        dropout: float = 0.0,
        input_dropout: float = 0.0,
        max_pairs: int = MAX_PAIRS,
    ) -> None:
        super().__init__()
        kinds = {(scheme.writes, scheme.orientation) for scheme in schemes}
        if len(kinds) != 1:
            raise InputError(
                "The schemes of a stack must write the same ranks, with one symmetry. "
                "Make them stages of one scheme, or call their layers yourself."
            )
        self.width, self.depth, self.activate, self.singletons = width, len(schemes), activate, singletons
        self.oriented = schemes[0].orientation is Orientation.EQUIVARIANT
        layers = [scheme.build(width, max_pairs=max_pairs) for scheme in schemes[: 1 if shared else None]]
        self.layers = nn.ModuleList(layers)
        self.reads = tuple(
            sorted({rank for layer in layers for rank in (*layer.reads, *(schemes[0].writes if trunk else ()))})
        )
        self.top, self.ranks = max(layer.top for layer in layers), schemes[0].writes
        self.channels = {r: n for r, n in channels.items() if n and (r == 0 or r in self.reads)}
        self.flow_channels = {r: n for r, n in (flow_channels or {}).items() if n and r in self.reads}
        self.drop_input, self.drop = Dropout(input_dropout), Dropout(dropout)
        self.encoders = nn.ModuleDict({str(r): Dense(n, width) for r, n in self.channels.items()})
        # Where flows are given, those made from the nodes start faint, so as not to drown them.
        faint = {str(r): nn.Parameter(torch.full((width,), 0.05)) for r in self.flow_channels if self.oriented}
        self.shares = nn.ParameterDict(faint)
        self.flow_encoders = nn.ModuleDict({str(r): nn.Linear(n, width, False) for r, n in self.flow_channels.items()})
        normalized = [r for r in self.ranks if layer_norm and not trunk and not (self.oriented and r)]
        used = [(t, r) for t in range(self.depth) for r in normalized if r in self.reads or t == self.depth - 1]
        self.norms = nn.ModuleDict({f"{t}_{r}": nn.LayerNorm(width) for t, r in used})
        flows = [rank for rank in self.ranks if self.oriented and rank]
        received = {rank: layers[0].widths[rank] for rank in self.ranks}
        self.trunk = Trunk(width, self.depth, received, dropout, flows) if trunk else None

    def input_weights(self) -> list[Tensor]:
        return [encoder.get_parameter("weight") for encoder in self.encoders.values()]

    def embed(self, K: Complex, h: Features) -> Features:
        require_rank(K, self.top)
        given = K.with_features(h)
        K = lift.singletons(given) if self.singletons else given
        state = self._encode(K)
        state |= {(INITIAL, rank): values for rank, values in state.items()}
        if self.trunk is None:
            state = self._stacked(K, state)
        else:
            state = self.trunk(state, lambda t, normalized: self.layers[t % len(self.layers)](K, normalized))
        if self.singletons and 1 in self.ranks:
            own = given.structure.remember("among singletons", lambda: _given_hyperedges(K, given))
            state[1] = state[1].index_select(0, own.index("columns", state[1].device))
        return {rank: self.drop(state[rank]) for rank in sorted({0, *self.ranks})}

    def _stacked(self, K: Complex, state: dict[object, Tensor]) -> dict[object, Tensor]:
        for t in range(self.depth):
            state |= {rank: self.drop(state[rank]) for rank in self.reads}
            state = self.layers[t % len(self.layers)](K, state)
            for rank in self.ranks:
                if f"{t}_{rank}" in self.norms:
                    state[rank] = self.norms[f"{t}_{rank}"](state[rank])
                if self.activate:
                    state[rank] = state[rank].relu()
        return state

    def _encode(self, K: Complex) -> dict[object, Tensor]:
        own = {
            r: self.encoders[str(r)](self.drop_input(self.read(K, K.features, r, n))) for r, n in self.channels.items()
        }
        flows = {r: self.read(K, K.flows, r, n) for r, n in self.flow_channels.items()}
        h = {0: own[0].relu()}
        for rank in range(1, max(self.reads) + 1):
            if self.oriented:
                h[rank] = K.boundary(rank).T @ h[rank - 1]
                if rank in flows:
                    h[rank] = self.shares[str(rank)] * h[rank] + self.flow_encoders[str(rank)](flows[rank])
                h[rank] = ops.tanh(h[rank] * (1 + own[rank]) if rank in own else h[rank])
            elif rank in self.reads:
                h[rank] = mean_over(K.structure, rank, 0) @ h[0] + own.get(rank, 0)
                if rank in flows:
                    h[rank] = h[rank] + self.flow_encoders[str(rank)](flows[rank].abs())
        return dict(h.items())


def _given_hyperedges(K: Complex, given: Complex) -> ops.Pattern:
    """Where each hyperedge lies in K, which has the singletons too."""
    return ops.Pattern.uniform(ranges(K.structure.starts(1)[:-1], given.structure.sizes(1))[:, None], K.count(1))
