"""A layer as a value, and the module that it builds."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Mapping
from enum import StrEnum
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from cocycle.errors import InputError, choose, require
from cocycle.nn.model import require_features
from cocycle.ops import Pattern
from cocycle.scheme import analysis
from cocycle.scheme.context import MAX_PAIRS, Context
from cocycle.scheme.diagram import draw
from cocycle.scheme.equations import Writing
from cocycle.scheme.steps import Stage
from cocycle.topology import Complex, Domain
from cocycle.topology.structure import Structure
from cocycle.user_code import pickle_torch_modules_by_name

_PARAMETER_NAMES = str.maketrans({"ε": "epsilon", "θ": "theta", "ω": "omega", ".": "_"})


class Orientation(StrEnum):
    """What happens to a layer's output when cells are reoriented."""

    EQUIVARIANT = "equivariant"  # features are flows, and outputs change sign with their cells
    INVARIANT = "invariant"  # signs are never read
    NONE = "none"


class Scheme:
    """The stages whose results a layer writes. Other ranks pass through. It holds no weights.

    It works out its `domain`, unless that is given, and its receptive field, `hops`.

    >>> from cocycle.scheme import Au, Linear, Route, Stage, m, relu, rn, x, y
    >>> print(Scheme(Stage(Route(rn(Au(0)), Linear(y)), update=relu(Linear(x) + m))))
    rank 0
      message  m(1)_y→x = [rn(Au_0)]_xy h_y W_1
      within   m(1)_x = Σ_y m(1)_y→x
      between  m_x = m(1)_x
      update   h'_x = relu(h_x W_2 + m_x)
    """

    remake: Callable[[], Scheme] | None = None
    """A picklable call that gives an equal scheme. With it, a pickle holds that call and not the scheme's code."""

    def __init__(
        self, *stages: Stage, orientation: Orientation = Orientation.INVARIANT, domain: Domain | str | None = None
    ) -> None:
        for stage in stages:
            require(isinstance(stage, Stage), "A part of a scheme", type(stage).__name__, "a Stage; put routes in one")
        self.stages, self.orientation = stages, Orientation(orientation)
        self._domain = None if domain is None else choose("domain", domain, {str(each): each for each in Domain})
        self.writes = tuple(sorted(stage.rank for stage in stages if isinstance(stage.rank, int) and not stage.memory))
        written = [stage.rank for stage in stages if not stage.memory]
        require(0 < len(written) == len(set(self.writes)), "The ranks that the stages write", written, "distinct ranks")
        if self._domain in (Domain.GRAPH, Domain.HYPERGRAPH) and (rank := analysis.highest_rank(stages)) > 1:
            raise InputError(f"This scheme involves rank {rank}, which no {domain} has. Leave its domain out.")

    @property
    def domain(self) -> Domain:
        """That of graphs if it involves only nodes and edges; of cell complexes up to rank 2; and else simplicial."""
        if self._domain is not None:
            return self._domain
        rank = analysis.highest_rank(self.stages)
        return Domain.GRAPH if rank <= 1 else Domain.CELL if rank == 2 else Domain.SIMPLICIAL

    @cached_property
    def fits_any_domain(self) -> bool:
        """Whether it runs on any complex that has its ranks: it names no domain, and needs no orientations."""
        signed = self.orientation is Orientation.EQUIVARIANT or analysis.may_read_signs(self.stages)
        return self._domain is None and not signed

    @property
    def hops(self) -> int | None:
        """The receptive field of one layer on a graph, or None if it may be the whole complex."""
        return analysis.receptive_field([self.stages]) if self.domain is Domain.GRAPH else None

    def build(self, channels: int, inputs: int | Mapping[int, int] | None = None, max_pairs: int = MAX_PAIRS) -> Layer:
        """A module with fresh weights.

        ``inputs`` is the width that it reads, on all ranks or on each; by default ``channels``.
        """
        return Layer(self, channels, channels if inputs is None else inputs, max_pairs)

    def outline(self, channels: int) -> Layer:
        """A layer that is only asked what it reads. Building it leaves the random state as it was."""
        with torch.random.fork_rng(devices=[]):
            return self.build(channels)

    def equations(self, latex: bool = True) -> str:
        """The four steps of each stage, in LaTeX or as plain text."""
        return Writing(self.stages, latex=True).latex() if latex else self.writing.text()

    def diagram(self) -> str:
        """The tensor diagram, as SVG."""
        return draw(self.writing)

    @cached_property
    def writing(self) -> Writing:
        return Writing(self.stages)

    @cached_property
    def names(self) -> dict[Any, str]:
        """What a layer calls the module of each learned part."""
        return {part: name.translate(_PARAMETER_NAMES) for part, name in self.writing.names.items()}

    def __repr__(self) -> str:
        return self.equations(latex=False)

    def _repr_svg_(self) -> str:
        return self.diagram()

    def __deepcopy__(self, memo: dict[int, Any]) -> Scheme:
        return self

    def __reduce__(self) -> tuple[Callable[..., Scheme], tuple[Any, ...]]:
        if self.remake is not None:
            return self.remake, ()
        import cloudpickle  # its parts hold lambdas

        pickle_torch_modules_by_name()
        return _unpickled, (type(self), cloudpickle.dumps(self.__getstate__()))

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key not in vars(Scheme)}  # without cached properties


def _unpickled(cls: type[Scheme], state: bytes) -> Scheme:
    scheme = cls.__new__(cls)
    vars(scheme).update(pickle.loads(state))
    return scheme


class Layer(nn.Module):
    """``h = layer(K, h)``. Its submodules are named as in the scheme's equations: W_1, MLP_2_in, ...

    Attributes
    ----------
    reads
        The width that it expects on each rank that it reads.
    """

    def __init__(self, scheme: Scheme, channels: int, inputs: int | Mapping[int, int], max_pairs: int) -> None:
        super().__init__()
        self.scheme, self.channels, self.max_pairs = scheme, channels, max_pairs
        # A pass over a complex with no cells finds every width, and creates the weights to fit.
        blank, empty = _Blank(inputs), Structure.single(Domain.SIMPLICIAL, 0, [Pattern([0], np.empty(0), 0)])
        with torch.no_grad():
            context = Context(Complex(empty), blank, self._create, like=torch.empty(0))
            self.widths = {stage.rank: stage.value(context).shape[1] for stage in scheme.stages if not stage.memory}
        self.reads = {rank: values.shape[1] for rank, values in sorted(blank.items())}
        self.top = max(*self.reads, *scheme.writes)
        self.train()

    def _create(self, learned: Any, width: int) -> nn.Module:
        if self.scheme.names[learned] not in self._modules:
            self.add_module(self.scheme.names[learned], learned.create(width, self.channels).eval())
        return self._find(learned, width)

    def _find(self, learned: Any, width: int) -> Any:
        return self._modules[self.scheme.names[learned]]

    def forward(self, K: Complex, h: Mapping[Any, Tensor] | None = None) -> dict[Any, Tensor]:
        h = K.features if h is None else h
        require_rank(K, self.top)
        advice = "Make some with lift.sum_features(K), or build the layer with other `inputs`."
        for rank, width in self.reads.items():
            require_features(h, rank, (K.count(rank), width), "This layer", advice)
        context = Context(K, h, self._find, self.training, self.max_pairs, h[next(iter(self.reads))])
        return {**h, **{(s.memory, s.rank) if s.memory else s.rank: s.value(context) for s in self.scheme.stages}}


def require_rank(K: Complex, rank: int) -> None:
    if K.rank < rank:
        raise InputError(
            f"This model reads rank {rank}, but the complex stops at rank {K.rank}. Lift it first, e.g. lift.cycles(K)."
        )


class _Blank(dict[int, Tensor]):
    """Features with no rows, for whichever ranks are asked for."""

    def __init__(self, widths: int | Mapping[int, int]) -> None:
        self.widths = widths

    def __missing__(self, rank: int) -> Tensor:
        if not isinstance(rank, int) or not (isinstance(self.widths, int) or rank in self.widths):
            raise InputError(f"The scheme reads features on rank {rank}, but `inputs` gives no width for it.")
        self[rank] = torch.empty(0, self.widths if isinstance(self.widths, int) else self.widths[rank])
        return self[rank]
