"""How a function that builds an ``nn.Module`` becomes an architecture, whose options are its arguments."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from numbers import Integral
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from cocycle import user_code
from cocycle.catalogue.entry import Architecture
from cocycle.catalogue.functions import Option, options_of, parameters, subclass
from cocycle.errors import InputError, require
from cocycle.nn import Dropout, Model
from cocycle.topology import Complex, Features, simplicial_complex

_OPTIONS = {
    **{option.name: option.name for option in fields(Architecture)},
    "hidden_channels": "width",  # as PyG's models call them
    "num_layers": "depth",
}
SUPPLIED = ("in_channels", "edge_dim", *_OPTIONS)
"""The arguments that a builder is given by name."""

EXAMPLE_CHANNELS = 16


class _Traits(NamedTuple):
    hops: int | None
    takes_edge_index: bool
    reads_edges: bool


@dataclass(frozen=True, kw_only=True)
class ModuleArchitecture(Architecture):
    """The module that a function builds. Dropout that the function does not take is applied round the module."""

    _builder: ClassVar[Callable[..., nn.Module]]

    def _module(self, in_channels: int, edge_dim: int) -> nn.Module:
        builder = type(self)._builder
        arguments: dict[str, Any] = {}
        options = {option.name for option in fields(self)}
        for key, parameter in parameters(builder).items():
            if key == "in_channels":
                arguments[key] = in_channels
            elif key == "edge_dim":  # without edge features, PyG's layers expect None
                arguments[key] = edge_dim if edge_dim or parameter.default is not None else parameter.default
            elif _OPTIONS.get(key, key) in options:
                arguments[key] = getattr(self, _OPTIONS.get(key, key))
        try:
            module = builder(**arguments)
        except Exception as error:
            raise InputError(f"{self.name} failed to build its module. {user_code.failure(error)}") from error
        require(isinstance(module, nn.Module), f"What {self.name} returned", module, "an nn.Module")
        for layer in module.modules():
            if getattr(layer, "cached", None) is True and hasattr(layer, "propagate"):
                setattr(layer, "cached", False)  # noqa: B010  # PyG would go on using the first graph that it saw
        return module

    @cached_property
    def _traits(self) -> _Traits:
        with torch.random.fork_rng(devices=[]):
            module = self._module(EXAMPLE_CHANNELS, 0)
        hops: Any = getattr(module, "receptive_field", None)
        sound = hops is None or (isinstance(hops, Integral) and int(hops) >= 0)
        require(sound, f"The receptive_field of {self.name}", hops, "a number of hops from 0, or None")
        inputs = _inputs_of(module)
        # PyG's ready-made models all name edge_attr, and use it only if they were built with edge_dim.
        names_edge_attr = "edge_attr" in inputs and not hasattr(module, "supports_edge_attr")
        reads_edges = names_edge_attr or "edge_dim" in parameters(type(self)._builder)
        return _Traits(None if hops is None else int(hops), "edge_index" in inputs, reads_edges)

    @property
    def hops(self) -> int | None:
        return self._traits.hops

    @property
    def reads(self) -> tuple[int, ...]:
        return (0, 1) if self._traits.reads_edges else (0,)

    @property
    def symmetry(self) -> str:
        return "not declared to have any symmetry"

    def footprint(self, nodes: int, edges: int) -> int:
        """PyG's layers make a message for each arc."""
        return self.width * (nodes + 2 * edges) if self._traits.takes_edge_index else super().footprint(nodes, edges)

    def lifting_for(self, K: Complex) -> str | None:
        return super().lifting_for(K) if self._traits.takes_edge_index else None

    def build(self, channels: Mapping[int, int], flow_channels: Mapping[int, int]) -> Model:
        read = {rank: channels[rank] for rank in self.reads if channels.get(rank)}
        taken = parameters(type(self)._builder)
        rates = [0.0 if key in taken else getattr(self, key) for key in ("input_dropout", "dropout")]
        model = ModuleAdapter(self._module(read[0], read.get(1, 0)), self.name, read, *rates)
        # The trial pass goes through a second module, which may keep what it likes of the example.
        with torch.device("cpu"):
            twin = ModuleAdapter(self._module(read[0], read.get(1, 0)), self.name, read)
            if any(a is b and a.requires_grad for a, b in zip(model.parameters(), twin.parameters(), strict=False)):
                raise InputError(
                    f"{self.name} reuses a module, but each run needs fresh weights. Build it in the function."
                )
            model.width, model.ranks = twin.output_shape()
        if _is_lazy(model):
            model.load_state_dict(twin.state_dict())
        return model


def example_arguments(function: Callable[..., Any]) -> dict[str, Any]:
    """A value for each supplied argument that has no default."""
    values = {"in_channels": EXAMPLE_CHANNELS, "edge_dim": 0} | {
        key: getattr(Architecture, option) for key, option in _OPTIONS.items()
    }
    return {
        key: values[key] for key, each in parameters(function).items() if key in values and each.default is each.empty
    }


def module_entry(
    builder: Callable[..., nn.Module], name: str, doc: str | None, **attributes: Any
) -> type[ModuleArchitecture]:
    """Width and depth are options only if the builder takes them, so that setting one in vain is refused."""
    options = {key: option for key, option in options_of(builder).items() if key not in SUPPLIED}
    options["width"] = Option(ClassVar[int], Architecture.width)
    options["depth"] = Option(ClassVar[int], property(_depth))
    for key, parameter in parameters(builder).items():
        if key in _OPTIONS:
            usual = getattr(Architecture, _OPTIONS[key])
            has_default = parameter.default not in (parameter.empty, None)
            options[_OPTIONS[key]] = Option(type(usual), parameter.default if has_default else usual)
    return subclass(ModuleArchitecture, name, options, doc, _builder=staticmethod(builder), **attributes)


def _depth(model: Architecture) -> int:
    """For the default fan-outs and the estimate of memory."""
    return model.hops or Architecture.depth


def _inputs_of(module: nn.Module) -> dict[str, bool]:
    """The arguments of its forward, and whether each is required. PyG's ``Sequential`` lists them apart."""
    if listed := getattr(getattr(module, "signature", None), "param_dict", None):
        return dict.fromkeys(listed, True)
    return {key: each.default is each.empty for key, each in parameters(module.forward).items()}


def _is_lazy(module: nn.Module) -> bool:
    return any(map(nn.parameter.is_lazy, module.parameters()))


class ModuleAdapter(Model):
    """Makes a `Model` of a module that is called as ``module(K, h)`` or, as in PyG, ``module(x, edge_index)``."""

    def __init__(
        self, module: nn.Module, name: str, channels: Mapping[int, int], input_dropout: float = 0, dropout: float = 0
    ) -> None:
        super().__init__()
        self.module, self.name, self.channels = module, name, dict(channels)
        self.drop_input, self.drop = Dropout(input_dropout), Dropout(dropout)
        self.oriented = isinstance(module, Model) and module.oriented
        self.is_required = _inputs_of(module)

    def output_shape(self) -> tuple[int, tuple[int, ...]]:
        """The width and the ranks of the embeddings. A pass over an example finds them, unless they are stated."""
        if isinstance(self.module, Model) and hasattr(self.module, "width") and not _is_lazy(self.module):
            return self.module.width, self.module.ranks
        K = simplicial_complex([(0, 1, 2), (1, 2, 3), (3, 4), (4, 5), (5, 6), (6, 7), (4, 7)])
        h = {rank: torch.ones(K.count(rank), count) for rank, count in self.channels.items()}
        try:
            with torch.no_grad():
                output = self.eval()(K.with_features(h))
        except Exception as error:
            raise InputError(
                f"The module of {self.name} failed on a small example graph. {user_code.failure(error)}\n"
                "Its forward must take (K, h) or (x, edge_index), with edge_index so named, and return a row "
                "for each node. If it runs only on your own graph, make it a cocycle.nn.Model and set its width."
            ) from error
        shapes = {rank: tuple(values.shape) for rank, values in output.items()}
        width = shapes[0][-1] if shapes.get(0) else 0
        if not width or any(shape != (K.count(rank), width) for rank, shape in shapes.items()):
            raise InputError(
                f"On a complex with {K.counts} cells, the module of {self.name} returned the shapes {shapes}, by rank. "
                "It must return a row for each node, and for each cell of any other rank that it gives, all of one "
                "width. Leave out pooling and the last linear layer: the readout adds them."
            )
        return width, tuple(sorted(output))

    def embed(self, K: Complex, h: Features) -> Features:
        h = self._inputs(K, h)
        return self._outputs(self._as_in_pyg(K, h) if "edge_index" in self.is_required else self.module(K, h), h)

    def with_loss(self, K: Complex, h: Features | None = None, seeds: Tensor | None = None) -> tuple[Features, Tensor]:
        if not isinstance(self.module, Model):
            return super().with_loss(K, h, seeds)
        h = self._inputs(K, K.features if h is None else h)
        embeddings, loss = self.module.with_loss(K, h, seeds)
        return self._outputs(embeddings, h), loss

    def input_weights(self) -> list[Tensor]:
        own: Any = getattr(self.module, "input_weights", list)
        return own()

    def remarks(self, K: Complex) -> list[str]:
        return self.module.remarks(K) if isinstance(self.module, Model) else []

    def _inputs(self, K: Complex, h: Features) -> Features:
        return {rank: self.drop_input(self.read(K, h, rank, count)) for rank, count in self.channels.items()}

    def _outputs(self, output: Any, h: Features) -> Features:
        output = {0: output} if isinstance(output, Tensor) else output
        require(isinstance(output, Mapping), "The module's output", type(output).__name__, "a tensor or a dict by rank")
        # Features above the nodes that the module merely passes through are no embeddings.
        ranks = [rank for rank in output if isinstance(rank, int) and (rank == 0 or output[rank] is not h.get(rank))]
        return {rank: self.drop(output[rank]) for rank in ranks}

    def _as_in_pyg(self, K: Complex, h: Features) -> Any:
        x, arcs, named = h[0], K.arcs, self.is_required
        inputs = {"edge_index": torch.stack([arcs.index("columns", x.device), arcs.index("rows", x.device)])}
        if "edge_weight" in named and (1 in K.weights or named["edge_weight"]):
            inputs["edge_weight"] = arcs.from_edges(K.weights[1].to(x)) if 1 in K.weights else x.new_ones(arcs.entries)
        if "edge_attr" in named and (1 in h or named["edge_attr"]):
            inputs["edge_attr"] = arcs.from_edges(h[1]) if 1 in h else x.new_zeros(arcs.entries, 0)
        if "batch" in named:
            inputs["batch"] = K.membership().pattern.index("rows", x.device)
        return self.module(x, **inputs)
