"""What every entry of the catalogue is."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from cocycle import plugins
from cocycle.catalogue.depiction import Depiction
from cocycle.errors import require, require_rate
from cocycle.nn import Model
from cocycle.scheme import Scheme
from cocycle.scheme.typesetting import to_latex
from cocycle.topology import Complex, Domain
from cocycle.topology.structure import ORIENTED

MAX_WIDTH, MAX_DEPTH = 16_384, 1024


class Goal(NamedTuple):
    """What a model is built to predict.

    Attributes
    ----------
    rank
        That of the labelled cells, or None for whole complexes.
    classes
        Their number, if the model may predict them itself, as a `Classifier`.
    labels
        Whether the last node features are the known labels, one-hot.
    """

    rank: int | None
    classes: int | None = None
    labels: bool = False


@dataclass(frozen=True, kw_only=True)
class Architecture:
    """A subclass is a named architecture, and an instance a choice of its options.

    Options are plain values, so that they can be typed in a shell and stored with a model. A subclass needs only
    `build`; one that adds options is a frozen dataclass.
    """

    name: ClassVar[str]
    """By default the name of the class, in lower case."""
    paper: ClassVar[str] = ""
    formula: ClassVar[str] = ""
    plugin: ClassVar[str | None] = None
    """The file, module or distribution that a user's model came from. None for the built-in ones."""
    domain: ClassVar[Domain] = Domain.GRAPH
    reads_labels: ClassVar[bool] = False
    """Whether `train` gives it the training labels unasked, to classify the nodes of one graph."""
    trains: ClassVar[bool] = True
    """Whether it is a network that the training loop fits."""
    in_context: ClassVar[bool] = False
    """Whether it is pretrained, and is shown labels in place of training."""
    has_sheaf: ClassVar[bool] = False
    """Whether it learns restriction maps. The report then asks whether they helped."""
    usual_training: ClassVar[Mapping[str, Any]] = {}
    """Its own defaults in `train`, over those that follow from the data."""
    _source: ClassVar[tuple[Any, ...]] = ()  # the user's objects that the class was made from

    width: int = 64
    depth: int = 2
    dropout: float = 0.0
    input_dropout: float = 0.0

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        own = dict(vars(cls))
        cls.name, cls.__doc__ = own.get("name", cls.__name__.lower()), cls.__doc__ or ""
        if cls.plugin is not None or cls.__module__.startswith("cocycle."):
            return
        cls.plugin = plugins.origin(cls)
        # A subclass that changes a built-in model is another model, and must not be shown as that one.
        methods = [key for key, value in own.items() if callable(value) and not key.startswith("__")]
        if cls.formula and ("formula" in own or any(hasattr(super(cls, cls), key) for key in methods)):
            for key in {"paper", "formula", "depiction"} - own.keys():
                setattr(cls, key, getattr(Architecture, key))

    @classmethod
    def digest(cls) -> str:
        """A hash that changes when the code of a user's model does. It is the same for all built-in models."""
        return "built-in" if cls.plugin is None else plugins.digest(cls, *cls._source)

    def __post_init__(self) -> None:
        require(1 <= self.width <= MAX_WIDTH, "width", self.width, f"from 1 to {MAX_WIDTH}")
        require(1 <= self.depth <= MAX_DEPTH, "depth", self.depth, f"from 1 to {MAX_DEPTH}")
        require_rate("dropout", self.dropout)
        require_rate("input_dropout", self.input_dropout)

    def build(self, channels: Mapping[int, int], flow_channels: Mapping[int, int]) -> Model:
        """A fresh model, for the given number of features and of flows on each rank."""
        raise NotImplementedError

    def build_for(self, goal: Goal, channels: Mapping[int, int], flow_channels: Mapping[int, int]) -> Model:
        """The same, for a known task. Most models are alike for all."""
        return self.build(channels, flow_channels)

    @property
    def reads(self) -> tuple[int, ...]:
        """The ranks whose features it uses."""
        return (0,)

    @property
    def reads_flows(self) -> bool:
        return False

    @property
    def reads_direction(self) -> bool:
        """Whether it has the option ``directed``, with which it reads the edges' directions from their last flow."""
        return False

    @property
    def on_trunk(self) -> bool:
        """Whether its layers lie in the residual trunk, for which `train` has defaults of their own."""
        return False

    @property
    def oriented(self) -> bool:
        """Whether its layers carry flows with their directions."""
        return False

    @property
    def hops(self) -> int | None:
        """The receptive field: all nodes and edges that a node's embedding depends on lie within this many hops.

        None says that it may read the whole complex, which is then never sampled or cut into chunks.
        """
        return None

    def footprint(self, nodes: int, edges: int) -> int:
        """About how many numbers are in one layer's state on a graph. It decides when a graph is too large."""
        return self.width * nodes + 8 * edges

    @property
    def symmetry(self) -> str:
        return "equivariant to relabelling"

    def equations(self, latex: bool = False) -> str:
        return to_latex(self.formula) if latex else self.formula

    def depiction(self) -> Depiction:
        """One layer at these options, for the report. By default it is the ``formula``, if any, with no diagram."""
        return Depiction.of({"update": self.formula} if self.formula else {})

    def lifting_for(self, K: Complex) -> str | None:
        """The usual next lifting, if K is not yet something that this model reads."""
        if K.domain in ORIENTED:
            return None
        return "simplices:rank=1" if K.domain is Domain.HYPERGRAPH else "hyperedges"

    def advice_on_divergence(self) -> str:
        return "Try a smaller learning rate, lr."


def lifting_to_hypergraph(K: Complex) -> str | None:
    """The usual next lifting for a model of hypergraphs."""
    return {Domain.HYPERGRAPH: None, Domain.GRAPH: "khop"}.get(K.domain, "hyperedges")


Entry = type[Architecture]
ModelLike = str | Scheme | Architecture | Callable[..., Any]
"""Whatever `resolve` takes."""
