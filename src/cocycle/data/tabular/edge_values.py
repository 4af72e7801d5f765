"""Weights, flows and targets, from a row per listed pair of an edge table to a row per edge."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import torch

from cocycle.data.request import Request
from cocycle.data.table import Table
from cocycle.data.table.columns import MAX_WEIGHT, Numbers, read_complete_numbers, read_numbers, read_target
from cocycle.data.target import Target
from cocycle.errors import InputError
from cocycle.topology.simplify import Simplified


def read_weights(edges: Table, name: str) -> torch.Tensor:
    """One for each row."""
    if edges.cells.empty:
        return torch.empty(0)
    numbers = read_complete_numbers(edges, name, "Write weights like 1234.5, or pass `ignore=` with the column's name.")
    if numbers and numbers.fault:
        raise InputError(numbers.fault)
    if numbers is None or (wrong := (numbers.values < 0) | (numbers.values > MAX_WEIGHT)).any():
        row = 0 if numbers is None else wrong.argmax()
        raise InputError(
            f"{edges.where(row)} has the weight {edges.cells[name].iloc[row]!r}, but weights are numbers from 0 to "
            "1e30. To use signs or categories as an edge feature, give the column another name in a header."
        )
    return torch.tensor(numbers.values, dtype=torch.float32)


def read_flows(edges: Table, names: Sequence[str], simple: Simplified, merge: str | None) -> torch.Tensor:
    columns = [_orient(edges, name, read_complete_numbers(edges, name), simple, merge) for name in names]
    return torch.stack(columns, dim=1).float()


def read_edge_target(edges: Table, name: str, simple: Simplified, request: Request) -> Target:
    if request.is_flow(name):
        flow = _orient(edges, name, read_numbers(edges, name), simple, request.merge)
        return replace(Target.of(flow, name, 1, categorical=False), oriented=True)
    target = read_target(edges, name, request)
    if request.merge != "first":  # even numbers may be classes, which have no sum or mean
        simple.require_same(f"values of {name!r}", pd.factorize(target.labels)[0])
    return target.on(1, simple.first)


def _orient(edges: Table, name: str, numbers: Numbers | None, simple: Simplified, merge: str | None) -> torch.Tensor:
    """From along source → target to along the stored edge."""
    if numbers is None:
        raise InputError(f"The column {name!r} of {edges.path} holds text, but a flow is a number. Leave out `flows=`.")
    if numbers.fault:
        raise InputError(numbers.fault)
    along = np.where(simple.backward, 0 - numbers.values, numbers.values)  # unlike −x, 0 − x never gives −0
    return simple.merge(f"flows {name!r} (which change sign with direction)", torch.from_numpy(along), merge)
