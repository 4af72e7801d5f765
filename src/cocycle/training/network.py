"""A model with its readout."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

import torch
from torch import Tensor, nn

from cocycle.catalogue import Architecture
from cocycle.catalogue.entry import Goal
from cocycle.catalogue.graphs import MLP
from cocycle.data.target import PAIRS
from cocycle.errors import InputError
from cocycle.gauge.diffusion import Components
from cocycle.nn import Answers, Classifier, Dense, Dropout, Model, PairReadout, Readout, SparseInput
from cocycle.sheaf import Loops, SheafNetwork
from cocycle.topology import Complex, Features

FEWEST_MAPPED = 3  # a LayerNorm of fewer numbers passes on next to nothing
SPARSE_WIDTH = 128  # the channels that sparse features are mapped to

Adaptation = Literal["closed_form", "gradient", "published"]


@dataclass(frozen=True)
class Head:
    """How embeddings become predictions. Pooling applies to whole complexes only.

    ``learned`` pooling finds its own place between the sum and the mean.
    ``loops`` is linear in the embeddings, and in what `Loops` reads of a sheaf network's holonomy.
    """

    readout: Literal["linear", "mlp", "loops"] = "linear"
    pooling: Literal["sum", "mean", "max", "learned"] = "sum"


@dataclass(frozen=True)
class Shapes:
    """What a network reads and writes.

    Attributes
    ----------
    channels, flow_channels
        The number of features, and of flows, on each rank. With ``label_inputs``, the nodes' last are their labels.
    outputs, rank
        The numbers that it gives for each cell of the rank, for each of the `PAIRS` or, with None, for each complex.
    classes, oriented
        The number of classes, if the outputs are their logits; and whether the outputs are flows.
    sparse_channels
        The number of sparse node features, which ``channels`` does not count.
    item_channels
        The number of features of each pair or complex, which only the readout reads.
    """

    channels: Mapping[int, int]
    outputs: int
    rank: int | None
    classes: int | None = None
    oriented: bool = False
    flow_channels: Mapping[int, int] = field(default_factory=dict)
    label_inputs: bool = False
    sparse_channels: int = 0
    item_channels: int = 0


class Network(nn.Module):
    """Gives a row of outputs per item, and the model's own loss.

    With an ``input_width`` the model is frozen, and reads that many features from an input map, which
    the ``adaptation`` chooses.
    A model that is a `Classifier` predicts the classes itself, and then there is no readout.
    """

    def __init__(
        self,
        architecture: Architecture,
        head: Head,
        shapes: Shapes,
        input_width: int | None = None,
        adaptation: Adaptation = "published",
    ) -> None:
        super().__init__()
        rank, channels = shapes.rank, shapes.channels
        self.architecture, self.head, self.shapes, self.input_width = architecture, head, shapes, input_width
        self.rank, self.adaptation = rank, adaptation
        self.sparse_input = None
        if shapes.sparse_channels and architecture.trains:
            self.sparse_input = SparseInput(shapes.sparse_channels, SPARSE_WIDTH, architecture.input_dropout)
            channels = {**channels, 0: SPARSE_WIDTH + channels.get(0, 0)}
            architecture = replace(architecture, input_dropout=0.0)  # it has been applied, before the map
        if input_width is None:
            goal = Goal(_cells_of(rank), shapes.classes if head.readout == "linear" else None, shapes.label_inputs)
            self.model = architecture.build_for(goal, channels, shapes.flow_channels)
        elif adaptation == "closed_form":
            self.model = Projected(architecture, channels[0], input_width)
        else:
            keep = rank is None and channels[0] <= input_width - FEWEST_MAPPED
            self.model = Adapted(architecture, channels[0], input_width, keep, skip=adaptation == "gradient")
        self.loops = _loops(self.model, architecture, shapes) if head.readout == "loops" else None
        if isinstance(self.model, Classifier):
            return
        self.readout: Readout | PairReadout
        if rank == PAIRS:
            self.readout = PairReadout(
                self.model,
                shapes.outputs,
                channels.get(0, 0),
                hidden=head.readout == "mlp",
                own_channels=shapes.item_channels,
                extra_channels=self.loops.width if self.loops else 0,
                dropout=architecture.dropout,
                input_dropout=architecture.input_dropout,
            )
            return
        self.readout = Readout(
            self.model,
            shapes.outputs,
            rank,
            pooling=head.pooling,
            hidden=head.readout == "mlp",
            oriented=shapes.oriented,
            own_channels=channels.get(rank, 0) if rank else shapes.item_channels,
            own_flows=shapes.flow_channels.get(rank, 0) if rank else 0,
            extra_channels=self.loops.width if self.loops else 0,
            dropout=architecture.dropout,
        )

    def inputs(self, K: Complex) -> Complex:
        """What the model reads: the sparse features, if any, are mapped and put before the dense ones."""
        return K if self.sparse_input is None else self.sparse_input(K)

    def forward(
        self, K: Complex, target_nodes: Tensor | None = None, answers: Answers | None = None
    ) -> tuple[Tensor, Tensor]:
        """The answers can only add to the model's own loss."""
        K = self.inputs(K)
        if isinstance(self.model, Classifier) and answers is not None:
            return self.model.with_answers(K, answers)
        h, holonomy, loss = self._encode(K, target_nodes)
        if isinstance(self.model, Classifier):
            return h[0], loss
        return self.readout(K, h) if holonomy is None else self.readout(K, h, holonomy), loss

    def embed(self, K: Complex, nodes: bool = False) -> Tensor:
        """The vector that each item is predicted from; or the model's embeddings of the ``nodes``."""
        K = self.inputs(K)
        h, holonomy, _ = self._encode(K, None)
        return h[0] if nodes or isinstance(self.model, Classifier) else self.readout.embed(K, h, holonomy)

    def _encode(self, K: Complex, target_nodes: Tensor | None) -> tuple[Features, Tensor | None, Tensor]:
        if self.loops is None:
            h, loss = self.model.with_loss(K, seeds=target_nodes)
            return h, None, loss
        assert isinstance(self.model, SheafNetwork)
        states, sheaves = self.model.trace(K)
        return self.model.embeddings(states[-1]), self.loops(K, sheaves), states[-1].new_zeros(())


def _cells_of(rank: int | None) -> int | None:
    """Pairs lie on edges."""
    return 1 if rank == PAIRS else rank


def _loops(model: Model, architecture: Architecture, shapes: Shapes) -> Loops | None:
    if isinstance(architecture, MLP):  # the baseline of every run, which must see the features alone
        return None
    if not isinstance(model, SheafNetwork):
        raise InputError(
            f"readout=loops reads maps on the edges, and {architecture.name} has none. Use nsd, nsp or polynsd."
        )
    if shapes.oriented:
        raise InputError("readout=loops ignores directions, so it cannot predict a flow. Use another readout.")
    return Loops(model, _cells_of(shapes.rank))


class Adapted(Model):
    """``frozen(LN(Lin(x)))``; or, with ``keep``, ``frozen(LN(Lin(x)) ‖ x)``. The frozen model's dropout stays on.

    With ``skip``, what the frozen model reads also passes beside it, for labels that its smoothing would hide.
    """

    def __init__(self, architecture: Architecture, in_channels: int, input_width: int, keep: bool, skip: bool) -> None:
        super().__init__()
        self.frozen = replace(architecture, input_dropout=0.0).build({0: input_width}, {}).requires_grad_(False)
        self.in_channels, self.input_width, self.keep, self.skip = in_channels, input_width, keep, skip
        self.width = self.frozen.width + input_width * skip
        mapped = input_width - in_channels * keep
        self.drop = Dropout(architecture.input_dropout)
        self.map: nn.Module = nn.Sequential(Dense(in_channels, mapped), nn.LayerNorm(mapped))

    def input_weights(self) -> list[Tensor]:
        return [self.map.get_parameter("0.weight")]

    def embed(self, K: Complex, h: Features) -> Features:
        inputs = self.unified(K, h)
        return self._beside(self.frozen(K, inputs), inputs)

    def with_loss(self, K: Complex, h: Features | None = None, seeds: Tensor | None = None) -> tuple[Features, Tensor]:
        inputs = self.unified(K, h)
        embeddings, loss = self.frozen.with_loss(K, inputs, seeds)
        return self._beside(embeddings, inputs), loss

    def remarks(self, K: Complex) -> list[str]:
        return self.frozen.remarks(K.with_features(self.unified(K)))

    def unified(self, K: Complex, h: Features | None = None) -> Features:
        """What the frozen model reads."""
        x = self.drop(self.read(K, h, 0, self.in_channels))
        return {0: torch.cat([self.map(x), x], dim=1) if self.keep else self.map(x)}

    def _beside(self, embeddings: Features, inputs: Features) -> Features:
        return {0: torch.cat([embeddings[0], inputs[0]], dim=1)} if self.skip else embeddings


class Projected(Adapted):
    """``frozen(components(x))``, with each embedding scaled to length 1. Nothing in it is trained."""

    map: Components

    def __init__(self, architecture: Architecture, in_channels: int, input_width: int) -> None:
        super().__init__(architecture, in_channels, input_width, keep=False, skip=False)
        self.map = Components(in_channels, input_width)

    def input_weights(self) -> list[Tensor]:
        return []

    def embed(self, K: Complex, h: Features) -> Features:
        return {0: nn.functional.normalize(super().embed(K, h)[0])}

    def with_loss(self, K: Complex, h: Features | None = None, seeds: Tensor | None = None) -> tuple[Features, Tensor]:
        return Model.with_loss(self, K, h, seeds)
