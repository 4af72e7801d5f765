"""What `cocycle inspect` reports."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from cocycle import topology
from cocycle.data.attributes import Attributes
from cocycle.data.dataset import Dataset
from cocycle.data.lifting import Lift, Lifting
from cocycle.data.schema import level_key
from cocycle.data.sources import Source, as_dataset
from cocycle.data.summary import statistics
from cocycle.data.summary.leaks import leaks
from cocycle.data.target import PAIRS, Target
from cocycle.ops.pattern import Indices
from cocycle.topology import Domain

MAX_CLASSES_SHOWN = 100
MAX_NAMES_SHOWN = 8
MAX_TARGETS_SHOWN = 12


def inspect(data: Source, lift: Lift = None, betti: bool = False) -> dict[str, Any]:
    """What was understood of some data, as plain values, perhaps after a lifting such as ``cliques``.

    >>> from cocycle import graph
    >>> found = inspect(Dataset.of(graph([(0, 1), (1, 2)], nodes=4), ["a", "a", "b", "b"]))
    >>> found["components"], found["isolated"], found["homophily"]["edge"]
    ({'count': 2, 'largest': 3}, 1, 0.5)
    """
    given = as_dataset(data)
    lifting = Lifting.of(lift)
    data = given if lifting is None else lifting(given, lifting.coordinates(given))
    K, targets = data.complex, [_single_target(data, target) for target in data.targets]
    edges, components = K.structure.members(1), statistics.component_sizes(K)
    faults = [fault for some in data.columns.values() for fault in some.faults.values()]
    return {
        "name": data.name,
        "domain": str(K.domain),
        "complexes": len(K),
        "cells": list(K.counts),
        "betti": list(topology.betti(K)) if betti else None,
        "degrees": statistics.spread(statistics.degrees(K)),
        "hyperedge_sizes": statistics.spread(edges.sizes) if K.domain == Domain.HYPERGRAPH else None,
        "incidences": edges.entries if K.domain == Domain.HYPERGRAPH else None,
        "components": {"count": len(components), "largest": int(components.max(initial=0))},
        "isolated": int((components == 1).sum()),
        "directed": data.directed,
        "node_kinds": None if data.node_kinds is None else np.bincount(data.node_kinds, minlength=2).tolist(),
        "schema": given.schema.to_dict(),
        "roles": dict(data.roles),
        "columns": {
            level_key(rank): _columns(some)
            for rank, some in [*sorted(data.attributes.items()), (None, data.complex_attributes)]
            if some.names or some.sparse
        },
        "gaps": [name for rank, some in data.columns.items() if rank != PAIRS for name in _with_gaps(some)],
        "flows": list(data.flow_names),
        "weighted": 1 in K.weights,
        "target": None if data.target is None else _target(data, data.target, _classes(data.target)),
        "targets": targets,
        "homophily": targets[0]["homophily"] if len(targets) == 1 else None,
        "splits": len(data.splits),
        "first_split": [len(part) for part in data.splits[0]] if data.splits else None,
        "dropped": dict(K.dropped),
        "notes": list(dict.fromkeys([*data.notes, *faults, *leaks(given)])),
    }


def summary_rows(found: dict[str, Any]) -> list[tuple[str, str]]:
    """What `inspect` found, apart from its notes, as short pairs of a label and a text."""
    counts = {"self-loops" if what == "loops" else what: count for what, count in found["dropped"].items()}
    dropped = ", ".join(f"{count:,} {what}" for what, count in counts.items())
    rows = [*_structure_rows(found), *_column_rows(found), *_target_rows(found), ("dropped", dropped)]
    return [(label, text) for label, text in rows if text]


def _columns(some: Attributes) -> dict[str, list[str]]:
    rarer = {"dates": list(some.dates), "free text": list(some.documents)}
    numeric = [name for name in some.numeric if name not in some.dates] + (some.sparse.names if some.sparse else [])
    return {"numeric": numeric, "categorical": some.categorical} | {kind: x for kind, x in rarer.items() if x}


def _with_gaps(some: Attributes) -> list[str]:
    return [*some.numbers.columns[some.numbers.isna().any()], *some.text.columns[(some.text == "").any()]]


def _classes(target: Target) -> tuple[Indices, list[str]] | None:
    """Each item's class or −1, and the names of the classes in order, if the labels may be classes."""
    if target.categorical is False or target.separator or target.parts:
        return None
    codes, labels = pd.factorize(target.labels)
    if target.numbers is not None and not target.categorical:
        fractional = (target.numbers % 1 > 0).any()
        if len(labels) > (MAX_NAMES_SHOWN if fractional else MAX_CLASSES_SHOWN):
            return None
    names = np.array([str(label) for label in labels])
    order = np.argsort(names if target.numbers is None else pd.Series(target.numbers).groupby(codes).first().loc[0:])
    return np.append(np.argsort(order), -1)[codes], names[order].tolist()


def _single_target(data: Dataset, target: Target) -> dict[str, Any]:
    classes, edges = _classes(target), data.complex.structure.members(1)
    homophily = statistics.homophily(edges, classes[0]) if classes and target.rank == 0 else None
    return _target(data, target, classes) | {"missing": int((~target.known).sum()), "homophily": homophily}


def _multilabel(target: Target) -> dict[str, Any]:
    counts = target.labels.explode().value_counts().sort_index()
    return {
        "values": counts.to_dict() if 0 < len(counts) <= MAX_CLASSES_SHOWN else None,
        "multilabel": {
            "separator": target.separator,
            "labels": len(counts),
            "memberships": int(counts.sum()),
            "per_item": statistics.spread(target.labels.dropna().map(len).to_numpy()),
        },
    }


def _target(data: Dataset, target: Target, classes: tuple[Indices, list[str]] | None) -> dict[str, Any]:
    codes, names = classes or (np.empty(0, np.int64), [])
    sizes = np.bincount(codes[codes >= 0])
    shares = sizes / max(int(sizes.sum()), 1)
    found = {
        "name": target.name,
        "level": data.level(target.rank),
        "oriented": target.oriented,
        "labelled": int(target.known.sum()),
        "values": dict(zip(names, sizes.tolist(), strict=True)) if 0 < len(names) <= MAX_CLASSES_SHOWN else None,
        "balance": {"classes": len(names), "smallest": float(shares.min()), "largest": float(shares.max())}
        if names
        else None,
        "range": None if classes or target.numbers is None else statistics.spread(target.numbers[target.known]),
    }
    return found | _multilabel(target) if target.separator else found


def _structure_rows(found: dict[str, Any]) -> Iterator[tuple[str, str]]:
    components = found["components"]
    yield (
        "domain",
        ("directed " if found["directed"] else "")
        + found["domain"]
        + (", with edge weights" if found["weighted"] else ""),
    )
    yield "two kinds of node", _counts(found["node_kinds"])
    yield "complexes", f"{found['complexes']:,}"
    yield "cells by rank", _counts(found["cells"])
    yield "Betti numbers", _counts(found["betti"])
    yield "degrees", _spread(found["degrees"])
    if sizes := found["hyperedge_sizes"]:
        yield "hyperedge sizes", f"{_spread(sizes)}; {found['incidences']:,} incidences"
    largest = f"; the largest has {components['largest']:,} nodes" if components["count"] > 1 else ""
    yield "components", f"{components['count']:,}{largest}"
    yield "isolated nodes", f"{found['isolated']:,}"


def _column_rows(found: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for role, column in found["roles"].items():
        yield role, f"from {column}"
    if time := found["schema"]["time"]:
        yield "edge time", f"from {time}"
    for rank, kinds in found["columns"].items():
        for kind, names in kinds.items():
            yield f"{kind}, {'whole complexes' if rank == 'complex' else f'rank {rank}'}", _few(list(map(repr, names)))
    yield "with gaps", _few(list(map(repr, found["gaps"])))
    yield "flows, rank 1", _few(list(map(repr, found["flows"])))


def _target_rows(found: dict[str, Any]) -> Iterator[tuple[str, str]]:
    targets = found["targets"]
    if len(targets) > 1:
        labelled, missing = found["target"]["labelled"], sum(target["missing"] for target in targets)
        yield "targets", f"{len(targets):,}; {labelled:,} items have a label, and {missing:,} labels are missing"
    for target in targets[:MAX_TARGETS_SHOWN]:
        kind = "a flow " if target["oriented"] else ""
        yield "target", f"{target['name']!r}, {kind}per {target['level']}; {target['labelled']:,} labelled"
        if lists := target.get("multilabel"):
            yield "multi-label", "{labels:,} labels, {memberships:,} memberships".format(**lists)
            yield f"labels per {target['level']}", _spread(lists["per_item"])
        counts = [f"{value!r} × {count:,}" for value, count in (target["values"] or {}).items()]
        yield "its values", _few(counts) or _spread(target["range"])
        if balance := target["balance"]:
            yield "class balance", "{classes:,} classes, from {smallest:.1%} to {largest:.1%}".format(**balance)
        if alike := target["homophily"]:
            adjusted = "" if alike["adjusted"] is None else f"; {alike['adjusted']:.3f} adjusted for chance"
            yield "homophily", f"{alike['edge']:.3f}{adjusted}"
    yield "other targets", _few([repr(target["name"]) for target in targets[MAX_TARGETS_SHOWN:]])
    if found["splits"]:
        yield "stored splits", f"{found['splits']}; the first is {_counts(found['first_split'])}"


def _counts(counts: list[int] | None) -> str:
    return " / ".join(f"{count:,}" for count in counts or ())


def _spread(spread: dict[str, float] | None) -> str:
    if spread is None:
        return ""
    shown = {name: f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}" for name, value in spread.items()}
    return "{min} to {max}, median {median}, mean {mean}".format(**shown)


def _few(items: list[str]) -> str:
    more = f", ... ({len(items):,} in all)" if len(items) > MAX_NAMES_SHOWN else ""
    return ", ".join(items[:MAX_NAMES_SHOWN]) + more
