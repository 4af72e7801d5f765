"""Lifting a data set: its columns and labels stay with their cells."""

from collections.abc import Sequence
from dataclasses import replace

import torch

from cocycle.data.attributes import Attributes
from cocycle.data.dataset import Dataset
from cocycle.data.table.columns import find_column
from cocycle.errors import InputError
from cocycle.topology.lift import by_name


def coordinates(data: Dataset, lifting: str | None) -> list[str]:
    """The node columns in which a lifting measures distances; most need none."""
    measures = lifting is not None and lifting.lower().partition(":")[0] in ("knn", "rips")
    return data.attributes.get(0, Attributes()).numeric if measures else []


def lifted(data: Dataset, lifting: str, columns: Sequence[str] = ()) -> Dataset:
    """The columns of cells that the lifting replaces are left out, with a note; labels on them are refused."""
    K, target = data.complex, data.target
    # A lifting carries features along with their cells, so row numbers show what became of each rank.
    numbers = {rank: torch.arange(1, K.count(rank) + 1, dtype=torch.float64)[:, None] for rank in range(1, K.rank + 1)}
    points = {}
    if columns:
        nodes = data.attributes.get(0, Attributes())
        names = [
            find_column(name, nodes.numeric, f"{lifting} reads {name!r} as numbers, but {data.name}")
            for name in columns
        ]
        nodes.require_sound(names)
        points[0] = torch.tensor(nodes.numbers[names].to_numpy())
    result = by_name(lifting)(K.with_features(numbers | points))
    lost = {r for r, rows in numbers.items() if r not in result.features or not torch.equal(result.features[r], rows)}
    if target is not None and target.rank in lost:
        remedy = "Choose a model of the data's own domain, or a lifting that leaves those cells alone."
        if lifting.lower() == "singletons":  # as a lifting, it would put hyperedges of its own among the predictions
            remedy = "Use --set singletons=true, which adds them within the model."
        raise InputError(
            f"The labels are on {data.level(target.rank, plural=True)}, which {lifting} replaces or adds to. {remedy}"
        )
    described = {rank for rank, some in data.attributes.items() if some.numeric + some.categorical} & lost
    left_out = {
        "columns": described,
        "flows": set(K.flows) - set(result.flows),
        "weights": set(K.weights) - set(result.weights),
    }
    notes = [
        f"The lifting {lifting} leaves out the {kind} of the {data.level(rank, plural=True)}."
        for kind, ranks in left_out.items()
        for rank in sorted(ranks)
    ]
    return replace(
        data,
        complex=replace(result, features={}),
        attributes={rank: some for rank, some in data.attributes.items() if rank not in lost},
        notes=(*data.notes, *notes),
    )
