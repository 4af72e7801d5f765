"""What `cocycle inspect` reports."""

from typing import Any

from cocycle import topology
from cocycle.data.dataset import Dataset
from cocycle.data.lifting import coordinates, lifted
from cocycle.data.sources import Source, as_dataset

MAX_CLASSES_SHOWN = 100


def inspect(data: Source, lift: str | None = None, betti: bool = False) -> dict[str, Any]:
    """What was understood of some data, as plain values, perhaps after a lifting such as ``cliques``."""
    data = as_dataset(data)
    data = data if lift is None else lifted(data, lift, coordinates(data, lift))
    K = data.complex
    return {
        "name": data.name,
        "domain": str(K.domain),
        "complexes": len(K),
        "cells": list(K.counts),
        "betti": list(topology.betti(K)) if betti else None,
        "columns": {
            str(rank): {"numeric": some.numeric, "categorical": some.categorical}
            for rank, some in sorted(data.attributes.items())
            if some.numeric or some.categorical
        },
        "flows": list(data.flow_names),
        "weighted": 1 in K.weights,
        "target": _target(data),
        "splits": len(data.splits),
        "dropped": dict(K.dropped),
        "notes": [*data.notes, *(fault for some in data.attributes.values() for fault in some.faults.values())],
    }


def _target(data: Dataset) -> dict[str, Any] | None:
    if (target := data.target) is None:
        return None
    counts = target.labels.value_counts().sort_index()
    listed = target.categorical is not False and len(counts) <= MAX_CLASSES_SHOWN
    return {
        "name": target.name,
        "level": data.level(target.rank),
        "oriented": target.oriented,
        "labelled": int(target.known.sum()),
        "values": {str(label): int(count) for label, count in counts.items()} if listed else None,
    }
