"""A training step of each model beside a GCN baseline, and a layer of each scheme that TopoModelX also has."""

from collections.abc import Iterator
from functools import lru_cache, partial
from importlib.util import find_spec

import numpy as np
import torch
from torch_geometric.nn import GCN

import cocycle
from benchmarks.suite import inputs
from benchmarks.suite.case import Case
from benchmarks.timing import WIDTH, Job, training_step
from cocycle import Complex, lift
from cocycle.pyg import Backbone
from cocycle.topology import Domain
from tests.catalogue.oracles import ORACLES, Oracle

EDGES = 150
OPTIONS = {"depth": 2, "dropout": 0.1}
SHAPES = ("hubs", "dense", "tiny")


def steps() -> Iterator[Case]:
    """Only a model's first map reads the features, so the schemes, which share theirs, are spared the wide ones."""
    for shape in (*SHAPES, "wide", "uniform"):
        for entry in (entry for entry in cocycle.models() if entry.trains):
            if entry.domain is Domain.GRAPH or shape in SHAPES:
                lifting = _lifting(entry.name)
                label = f"PyG's GCN after {lifting}" if lifting else "PyG's GCN"
                peers = (Case("peer", label, shape, partial(_yardstick, shape, lifting), EDGES),)
                yield Case("model", entry.name, shape, partial(_step, entry.name, shape, lifting), EDGES, peers)
            if entry.domain is Domain.GRAPH:
                yield Case(
                    "model", f"{entry.name} Backbone", shape, partial(_backbone, entry.name, shape), EDGES, peers
                )


def layers() -> Iterator[Case]:
    oracles = [oracle for oracle in ORACLES if oracle.library == "topomodelx" and not oracle.variant]
    for shape in ("hubs", "tiny"):
        for oracle in oracles if find_spec("topomodelx") else ():
            ours, theirs = (partial(_layer, oracle, shape, peer) for peer in (False, True))
            peer = Case("peer", f"TopoModelX's {oracle.name}", shape, theirs, EDGES)
            yield Case("layer", oracle.name, shape, ours, EDGES, (peer,))


@lru_cache(None)
def _lifting(name: str) -> str | None:
    """The model's usual one; but triangles for polygons, whose number at a hub would drown all else."""
    lifting = cocycle.catalogue.architecture(name)().lifting_for(cocycle.graph([(0, 1)]))
    return "cycles:length=3" if lifting == "cycles" else lifting


@lru_cache(3)
def _lifted(shape: str, lifting: str | None, edges: int) -> Complex:
    K = inputs.graph(shape, edges)
    return lift.by_name(lifting)(K) if lifting else K


def _step(name: str, shape: str, lifting: str | None, edges: int) -> Job:
    K = inputs.fresh(_lifted(shape, lifting, edges))
    model = cocycle.build(name, K.features[0].shape[1], **OPTIONS)
    step = training_step(model, lambda model: torch.cat([*model(K).values()]) if lifting else model(K)[0])
    return lambda: step() or K


def _backbone(name: str, shape: str, edges: int) -> Job:
    K = inputs.graph(shape, edges)
    data, model = cocycle.to_pyg(K), Backbone(name, K.features[0].shape[1], **OPTIONS)
    step = training_step(model, lambda model: model(data.x, data.edge_index, data.batch))
    return lambda: step() or K


def _yardstick(shape: str, lifting: str | None, edges: int) -> Job:
    """After a lifting, its graph has a node for each cell and an edge for each incidence."""
    K = _lifted(shape, lifting, edges)
    if lifting:
        starts, faces = np.cumsum([0, *K.counts]), [K.incidence(rank).pattern for rank in range(K.rank)]
        pairs = [np.stack([B.rows + starts[r], B.columns + starts[r + 1]], 1) for r, B in enumerate(faces)]
        K = cocycle.graph(np.concatenate(pairs), x=torch.randn(starts[-1], WIDTH))
    data = cocycle.to_pyg(K)
    return training_step(GCN(data.x.shape[1], WIDTH, 2, dropout=0.1), lambda model: model(data.x, data.edge_index))


def _layer(oracle: Oracle, shape: str, peer: bool, edges: int) -> Job:
    """Forward and backward, on prebuilt structure."""
    K = inputs.fresh(_lifted(shape, _lifting(oracle.name), edges))
    ours = oracle.ours(K, WIDTH)
    h = oracle.features(K, ours)
    directions = {rank: torch.randn_like(values) for rank, values in ours.call(h).items()}
    side = oracle.peer(K, ours) if peer else ours

    def job() -> Complex:
        made, sources = side.call(h), [*h.values(), *side.module.parameters()]
        torch.autograd.grad([made[rank] for rank in directions], sources, [*directions.values()], allow_unused=True)
        return K

    return job
