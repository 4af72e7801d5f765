"""A model with its readout."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, Protocol

from torch import Tensor, nn

from cocycle.catalogue import Architecture
from cocycle.catalogue.entry import Goal
from cocycle.errors import InputError
from cocycle.nn import Answers, Classifier, Model, NodeMLP, Readout
from cocycle.sheaf import Loops, SheafNetwork
from cocycle.topology import Complex
from cocycle.training.fitting.adapter import Adapted

FEWEST_MAPPED = 3  # a LayerNorm of fewer numbers passes on next to nothing


@dataclass(frozen=True)
class Head:
    """How embeddings become predictions. Pooling applies to whole complexes only.

    ``loops`` is linear in the embeddings, and in what `Loops` reads of a sheaf network's holonomy.
    """

    readout: Literal["linear", "mlp", "loops"] = "linear"
    pooling: Literal["sum", "mean", "max"] = "sum"


class Columns(Protocol):
    """What the cells of each rank carry, as `Inputs` tells it."""

    @property
    def channels(self) -> Mapping[int, int]: ...

    @property
    def flow_channels(self) -> Mapping[int, int]: ...

    @property
    def labelled(self) -> bool: ...


class Network(nn.Module):
    """Gives a row of outputs per item, and the model's own loss.

    With an ``input_width`` the model is frozen, and reads that many features from an input map that is not.
    If it ``classifies``, with the plain readout, the model may do so itself, and then there is no readout.
    """

    def __init__(
        self,
        architecture: Architecture,
        head: Head,
        inputs: Columns,
        outputs: int,
        rank: int | None,
        oriented: bool,
        input_width: int | None = None,
        classifies: bool = False,
    ) -> None:
        super().__init__()
        self.architecture, self.head, self.rank, self.input_width = architecture, head, rank, input_width
        self.goal = Goal(rank, outputs if classifies and head.readout == "linear" else None, inputs.labelled)
        if input_width is None:
            self.model = architecture.build_for(self.goal, inputs.channels, inputs.flow_channels)
        else:
            keep = rank is None and inputs.channels[0] <= input_width - FEWEST_MAPPED
            self.model = Adapted(architecture, inputs.channels[0], input_width, keep)
        self.loops = _loops(self.model, architecture.name, rank, oriented) if head.readout == "loops" else None
        if isinstance(self.model, Classifier):
            return
        self.readout = Readout(
            self.model,
            outputs,
            rank,
            pooling=head.pooling,
            hidden=head.readout == "mlp",
            oriented=oriented,
            own_channels=inputs.channels.get(rank, 0) if rank else 0,
            own_flows=inputs.flow_channels.get(rank, 0) if rank else 0,
            extra_channels=self.loops.width if self.loops else 0,
            dropout=architecture.dropout,
        )

    def forward(self, K: Complex, seeds: Tensor | None = None, answers: Answers | None = None) -> tuple[Tensor, Tensor]:
        """The answers can only add to the model's own loss."""
        if isinstance(self.model, Classifier):
            if answers is not None:
                return self.model.with_answers(K, answers)
            embeddings, loss = self.model.with_loss(K, seeds=seeds)
            return embeddings[0], loss
        if self.loops is not None:
            assert isinstance(self.model, SheafNetwork)
            states, sheaves = self.model.trace(K)
            output = self.readout(K, self.model.embeddings(states[-1]), self.loops(K, sheaves))
            return output, output.new_zeros(())
        embeddings, loss = self.model.with_loss(K, seeds=seeds)
        return self.readout(K, embeddings), loss


def _loops(model: Model, name: str, rank: int | None, oriented: bool) -> Loops | None:
    if isinstance(model, NodeMLP):  # the baseline of every run, which must see the features alone
        return None
    if not isinstance(model, SheafNetwork):
        raise InputError(f"readout=loops reads a learned sheaf, and {name} has none. Use --model nsd or nsp.")
    if oriented:
        raise InputError("readout=loops ignores directions, so it cannot predict a flow. Use another readout.")
    return Loops(model, rank)
