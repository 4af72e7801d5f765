"""How a function that returns a `Scheme` becomes a named architecture, whose options are its arguments."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, make_dataclass
from functools import cached_property, partial
from typing import Any, ClassVar, Literal, get_type_hints

from cocycle.catalogue.entry import Architecture
from cocycle.errors import require
from cocycle.nn import Model
from cocycle.options import is_plain
from cocycle.scheme import Aggregation, Function, Layer, Max, Mean, Orientation, Scheme, SchemeNetwork, Sum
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


@dataclass(frozen=True, kw_only=True)
class SchemeArchitecture(Architecture):
    """A stack of one scheme. The options here are those of `SchemeNetwork`; subclasses add the scheme's."""

    function: ClassVar[Callable[..., Scheme]]
    lifting: ClassVar[str | None] = None
    shared: ClassVar[bool] = False
    activate: ClassVar[bool] = False

    layer_norm: bool = False
    max_pairs: int = MAX_PAIRS

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, value in self._arguments().items():
            counts = type(value) is int and not name.startswith("max_")
            require(not counts or 0 <= value <= MAX_COUNT, name, value, f"from 0 to {MAX_COUNT}")
        require(self.max_pairs >= 0, "max_pairs", self.max_pairs, "at least 0")
        _ = self._layer

    def _arguments(self) -> dict[str, Any]:
        return {
            name: getattr(self, name)
            for name in inspect.signature(type(self).function).parameters
            if hasattr(self, name)
        }

    def scheme(self, layer: int = 1) -> Scheme:
        """The scheme of a layer, counted from 1."""
        return _scheme(type(self).function, self._arguments(), layer)

    @cached_property
    def _layer(self) -> Layer:
        return self.scheme().outline(self.width)

    @property
    def reads(self) -> tuple[int, ...]:
        return tuple(sorted({0, *self._layer.reads}))

    @property
    def reads_flows(self) -> bool:
        return True

    @property
    def oriented(self) -> bool:
        return self._layer.scheme.orientation is Orientation.EQUIVARIANT

    @property
    def symmetry(self) -> str:
        return _SYMMETRIES[self._layer.scheme.orientation]

    def equations(self, latex: bool = False) -> str:
        return self.scheme().equations(latex)

    def lifting_for(self, K: Complex) -> str | None:
        top = self._layer.top
        if self.domain is Domain.HYPERGRAPH:
            return {Domain.HYPERGRAPH: None, Domain.GRAPH: "khop"}.get(K.domain, "hyperedges")
        if self.domain is Domain.COMBINATORIAL and K.domain is Domain.COMBINATORIAL and K.rank >= top:
            return None
        if self.lifting is not None:
            return super().lifting_for(K) or self.lifting
        if self.domain is Domain.COMBINATORIAL and K.rank < 2:
            return "combinatorial"
        if K.domain not in ORIENTED:
            return f"simplices:rank={max(top, 2)}" if K.domain is Domain.HYPERGRAPH else "hyperedges"
        if K.rank >= max(top, 2):
            return None
        return "cycles" if self.domain is Domain.CELL and top <= 2 else "cliques" + f":rank={top}" * (top > 2)

    def build(self, channels: Mapping[int, int], flow_channels: Mapping[int, int]) -> Model:
        return SchemeNetwork(
            [self.scheme(layer) for layer in range(1, self.depth + 1)],
            channels,
            self.width,
            flow_channels=flow_channels,
            shared=self.shared,
            activate=self.activate,
            layer_norm=self.layer_norm,
            singletons=getattr(self, "singletons", False),
            dropout=self.dropout,
            input_dropout=self.input_dropout,
            max_pairs=self.max_pairs,
        )

    def advice_on_divergence(self) -> str:
        return "Try a smaller lr" + "." * self.layer_norm + ", or layer_norm=true." * (not self.layer_norm)


def entry(domain: Domain, function: Callable[..., Scheme], paper: str, **traits: Any) -> type[SchemeArchitecture]:
    """``traits`` sets attributes of `SchemeArchitecture`, and defaults of options for the whole model."""
    hints = get_type_hints(SchemeArchitecture) | {"singletons": bool}
    options = {"singletons": False} if domain is Domain.HYPERGRAPH else {}
    for name, parameter in inspect.signature(function).parameters.items():
        hint, default = parameter.annotation, parameter.default
        if name == "sigma":
            hint, default = (_Activation | None, None) if default is None else (_Activation, _name_of(default))
        if name != "layer" and is_plain(hint):
            hints[name], options[name] = hint, default
    fixed = {name: traits.pop(name) for name in ("lifting", "shared", "activate") if name in traits}
    about = {"name": function.__name__, "paper": paper, "domain": domain, "function": staticmethod(function)}
    fields = [(name, hints[name], field(default=default)) for name, default in (options | traits).items()]
    made = make_dataclass(
        function.__name__, fields, bases=(SchemeArchitecture,), namespace=about | fixed, frozen=True, kw_only=True
    )
    made.__doc__ = inspect.getdoc(function)
    return made


def _scheme(function: Callable[..., Scheme], options: dict[str, Any], layer: int) -> Scheme:
    arguments: dict[str, Any] = options | (
        {"layer": layer} if "layer" in inspect.signature(function).parameters else {}
    )
    if arguments.get("sigma") is not None:
        arguments["sigma"] = ACTIVATIONS[options["sigma"]]
    scheme = function(**arguments)
    scheme.remake = partial(_scheme, function, options, layer)
    return scheme


def _name_of(sigma: Function) -> str:
    return next(name for name, function in ACTIVATIONS.items() if function is sigma)
