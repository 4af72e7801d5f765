"""The symbols x, y and z, and all that can be asked of the cell that each stands for."""

from typing import Any, Protocol

import torch
from torch import Tensor

from cocycle import ops
from cocycle.errors import InputError
from cocycle.scheme.context import Context, Rank
from cocycle.scheme.expressions import Expression, Lookup, Oriented
from cocycle.scheme.notation import Printer

INITIAL = "initial"


class Source(Protocol):
    """A stage, or a diagonal matrix."""

    @property
    def rank(self) -> Rank: ...
    def __hash__(self) -> int: ...
    def value(self, context: Context) -> Tensor: ...
    def label(self, printer: Printer) -> str: ...


def _features(context: Context, rank: Any) -> Tensor:
    return context.h[rank]


class Cell(Lookup):
    """By itself, the features that the layer was given for this cell."""

    def __init__(self, end: str) -> None:
        super().__init__(end, "features", lambda _: "h", _features)

    def __reduce__(self) -> str:
        return self.end

    def __getitem__(self, source: Source) -> Expression:
        """What an earlier stage computed for this cell, or its entry in a diagonal matrix."""

        def fetch(context: Context, rank: Rank) -> Tensor:
            if rank != source.rank:
                raise InputError(
                    f"{self.end} is a cell of rank {rank} here, but is asked for a value on rank {source.rank}."
                )
            return source.value(context)

        return Lookup(self.end, source, source.label, fetch)

    @property
    def initial(self) -> Expression:
        """Its features at the first layer of the stack; for a layer used alone, its present ones."""
        return Lookup(
            self.end,
            INITIAL,
            lambda _: "h⁰",
            lambda context, r: context.h[INITIAL, r] if (INITIAL, r) in context.h else context.h[r],
        )

    @property
    def weight(self) -> Expression:
        """Its weight in the complex, which is 1 if none was given."""
        return Lookup(
            self.end,
            "weight",
            lambda _: "ω",
            lambda context, rank: _per_cell(context, rank, context.K.weights.get(rank)),
        )

    @property
    def oriented(self) -> Expression:
        """Its features, turned to the receiver's orientation."""
        return Oriented(self)

    def memory(self, name: str) -> Expression:
        """What the previous layer wrote under a name, or 1 at the first layer."""
        return Lookup(
            self.end,
            ("memory", name),
            lambda _: name,
            lambda context, r: context.h[name, r] if (name, r) in context.h else _per_cell(context, r, None),
        )

    def type(self, types: int) -> Expression:
        """The one-hot code of its type, which is 0 if none was given."""

        def fetch(context: Context, rank: Any) -> Tensor:
            codes = torch.eye(types, dtype=context.like.dtype, device=context.like.device)
            if (given := context.K.types.get(rank)) is None:
                return codes[0].repeat(context.K.count(rank), 1)
            if len(given) and not 0 <= given.min() <= given.max() < types:
                raise InputError(
                    f"Rank {rank} has types from {given.min()} to {given.max()}, "
                    f"but the model knows {types}; raise `types`."
                )
            return codes[ops.upload(given, codes.device)]

        return Lookup(self.end, ("type", types), lambda _: "type", fetch)


def _per_cell(context: Context, rank: Any, values: Tensor | None) -> Tensor:
    return context.like.new_ones(context.K.count(rank), 1) if values is None else values.to(context.like)[:, None]


x, y, z = Cell("x"), Cell("y"), Cell("z")
