"""How a function that returns a `Scheme` becomes a named architecture, whose options are its arguments."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from functools import cached_property, lru_cache, partial
from itertools import groupby
from typing import Any, ClassVar, Literal

from cocycle import plugins, user_code
from cocycle.catalogue.depiction import Depiction
from cocycle.catalogue.entry import Architecture, lifting_to_hypergraph
from cocycle.catalogue.functions import Option, options_of, parameters, subclass
from cocycle.errors import require
from cocycle.nn import Model
from cocycle.scheme import Aggregation, Layer, Max, Mean, Orientation, Scheme, SchemeNetwork, Sum, analysis
from cocycle.scheme.context import MAX_PAIRS
from cocycle.scheme.expressions import ACTIVATIONS
from cocycle.topology import Complex, Domain
from cocycle.topology.structure import ORIENTED

AGGREGATIONS: dict[str, Callable[[], Aggregation]] = {"sum": Sum, "mean": Mean, "max": Max}
Aggr = Literal["sum", "mean", "max"]
_Activation = Literal["relu", "tanh", "sigmoid", "elu", "lrelu", "identity"]

MAX_COUNT = 1024  # of heads, orders, rounds and the like

_SYMMETRIES = {
    Orientation.EQUIVARIANT: "equivariant to relabelling and to reorientation",
    Orientation.INVARIANT: "equivariant to relabelling; never reads orientations",
    Orientation.NONE: "equivariant to relabelling; depends on orientations",
}
_KEY = (
    "h holds the features of a cell: x receives, y sends, and z is a cell that they share. B is an incidence matrix, "
    "and L, A and C are Laplacians, adjacencies and containments. rn and sn normalise by rows and on both sides, "
    "sm is a softmax over a neighbourhood, and ‖ joins vectors."
)


@dataclass(frozen=True, kw_only=True)
class SchemeArchitecture(Architecture):
    """A stack of one scheme. The options here are those of `SchemeNetwork`; subclasses add the scheme's."""

    function: ClassVar[Callable[..., Scheme]]
    lifting: ClassVar[str | None] = None
    shared: ClassVar[bool] = False
    activate: ClassVar[bool] = False
    infers_domain: ClassVar[bool] = False
    """Whether the domain is the scheme's own, which may depend on the options."""

    layer_norm: bool = False
    trunk: bool = False
    max_pairs: int = MAX_PAIRS

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, value in self._arguments().items():
            counts = self.plugin is None and type(value) is int and not name.startswith("max_")
            require(not counts or 0 <= value <= MAX_COUNT, name, value, f"from 0 to {MAX_COUNT}")
        require(self.max_pairs >= 0, "max_pairs", self.max_pairs, "at least 0")
        for rank, width in self._layer.widths.items():
            expected = f"the model's width, {self.width}. End the update with Linear(...)"
            require(width == self.width, f"The width that {self.name} writes on rank {rank}", width, expected)
        if self.infers_domain:
            object.__setattr__(self, "domain", self._highest.domain)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key not in ("_layer", "_stack")}

    def _arguments(self) -> dict[str, Any]:
        options = {option.name for option in fields(self)}
        return {name: getattr(self, name) for name in parameters(type(self).function) if name in options}

    def scheme(self, layer: int = 1) -> Scheme:
        """The scheme of a layer, counted from 1."""
        make = partial(_scheme, type(self).function, self._arguments(), layer)
        scheme = make()
        if self.plugin is None:
            scheme.remake = make
        return scheme

    @cached_property
    def _stack(self) -> list[Scheme]:
        if self.shared or "layer" not in parameters(type(self).function):
            return [self._layer.scheme] * self.depth
        return [self.scheme(layer) for layer in range(1, self.depth + 1)]

    @property
    def _highest(self) -> Scheme:
        return max(dict.fromkeys(self._stack), key=lambda scheme: analysis.highest_rank(scheme.stages))

    @cached_property
    def _layer(self) -> Layer:
        return _built_in_outline(self) if self.plugin is None else self.scheme().outline(self.width)

    @property
    def reads(self) -> tuple[int, ...]:
        return tuple(sorted({0, *self._layer.reads}))

    @property
    def on_trunk(self) -> bool:
        return self.trunk

    @property
    def reads_flows(self) -> bool:
        return True

    @property
    def oriented(self) -> bool:
        return self._layer.scheme.orientation is Orientation.EQUIVARIANT

    @cached_property
    def hops(self) -> int | None:
        if self.domain is not Domain.GRAPH:
            return None
        return analysis.receptive_field([scheme.stages for scheme in self._stack])

    def footprint(self, nodes: int, edges: int) -> int:
        if self.domain is Domain.GRAPH and analysis.has_rows_per_edge(self._layer.scheme.stages):
            return self.width * (nodes + 2 * edges)
        return super().footprint(nodes, edges)

    @property
    def symmetry(self) -> str:
        return _SYMMETRIES[self._layer.scheme.orientation]

    def equations(self, latex: bool = False) -> str:
        return self.scheme().equations(latex)

    def depiction(self) -> Depiction:
        scheme = self.scheme()
        written = scheme.writing.lines
        ranks = groupby(written, scheme.writing.heading)
        equations = [(heading, [line for stage in stages for line in written[stage]]) for heading, stages in ranks]
        return Depiction(equations, _KEY, scheme.diagram())

    def lifting_for(self, K: Complex) -> str | None:
        top = wanted = self._layer.top
        if self.infers_domain:
            wanted = analysis.highest_rank(self._highest.stages)
            if K.rank >= wanted and all(scheme.fits_any_domain for scheme in self._stack):
                return None
        if self.domain is Domain.GRAPH and top <= 1:
            return super().lifting_for(K)
        if self.domain is Domain.HYPERGRAPH:
            return lifting_to_hypergraph(K)
        if self.domain is Domain.COMBINATORIAL and K.domain is Domain.COMBINATORIAL and K.rank >= top:
            return None
        if self.lifting is not None:
            return super().lifting_for(K) or self.lifting
        if self.domain is Domain.COMBINATORIAL and K.rank < 2:
            return "combinatorial"
        if K.domain not in ORIENTED:
            return f"simplices:rank={max(wanted, 2)}" if K.domain is Domain.HYPERGRAPH else "hyperedges"
        if K.rank >= max(top, 2):
            return None
        if wanted > 2:
            return f"cliques:rank={wanted}"
        return "cycles" if self.domain is Domain.CELL else "cliques"

    def build(self, channels: Mapping[int, int], flow_channels: Mapping[int, int]) -> Model:
        return SchemeNetwork(
            [self.scheme(layer) for layer in range(1, self.depth + 1)],
            channels,
            self.width,
            flow_channels=flow_channels,
            shared=self.shared,
            activate=self.activate,
            layer_norm=self.layer_norm,
            trunk=self.trunk,
            singletons=getattr(self, "singletons", False),
            dropout=self.dropout,
            input_dropout=self.input_dropout,
            max_pairs=self.max_pairs,
        )

    def advice_on_divergence(self) -> str:
        if self.layer_norm:
            return super().advice_on_divergence()
        return "Try a smaller learning rate, lr, or layer_norm=true."


@lru_cache(64)
def _built_in_outline(model: SchemeArchitecture) -> Layer:
    """A run makes equal architectures several times, as its options meet the defaults."""
    return model.scheme().outline(model.width)


def entry(domain: Domain, function: Callable[..., Scheme], paper: str, **traits: Any) -> type[SchemeArchitecture]:
    """``traits`` sets attributes of `SchemeArchitecture`, and defaults of options for the whole model."""
    built_in = function.__module__.startswith("cocycle.catalogue.")
    about: dict[str, Any] = {"paper": paper}
    if not built_in:
        about |= {"plugin": plugins.origin(function), "_source": (function, str(domain), dict(traits))}
        user_code.pickle_by_value(function)
    about |= {name: traits.pop(name) for name in ("lifting", "shared", "activate") if name in traits}
    made = scheme_entry(function, function.__name__, function.__doc__, domain, traits, **about)
    if built_in:
        made.__module__ = "cocycle.catalogue.registry"  # so that it is pickled by name
    return made


def scheme_entry(
    function: Callable[..., Scheme],
    name: str,
    doc: str | None,
    domain: Domain,
    defaults: Mapping[str, Any] | None = None,
    **attributes: Any,
) -> type[SchemeArchitecture]:
    options = {"singletons": Option(bool, False)} if domain is Domain.HYPERGRAPH else {}
    plain, hints = options_of(function), {option.name: option.type for option in fields(SchemeArchitecture)}
    for key, parameter in parameters(function).items():
        if key in plain and key != "layer":
            options[key] = plain[key]
        elif key in hints and parameter.default is not parameter.empty:
            options[key] = Option(hints[key], parameter.default)
        elif key == "sigma" and parameter.default is None:
            options[key] = Option(_Activation | None, None)
        elif key == "sigma" and parameter.default in ACTIVATIONS.values():
            options[key] = Option(_Activation, parameter.default.name or "identity")
    for key, default in (defaults or {}).items():
        options[key] = Option(options[key].hint if key in options else hints[key], default)
    attributes |= {"domain": domain, "function": staticmethod(function)}
    return subclass(SchemeArchitecture, name, options, doc, **attributes)


def _scheme(function: Callable[..., Scheme], options: dict[str, Any], layer: int) -> Scheme:
    arguments = options | {"layer": layer} if "layer" in parameters(function) else dict(options)
    if isinstance(arguments.get("sigma"), str) and "sigma" not in options_of(function):
        arguments["sigma"] = ACTIVATIONS[options["sigma"]]
    return function(**arguments)
