"""The models that are worth trying on some data. The rules were chosen on validation scores."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

from cocycle.catalogue import architecture
from cocycle.data.meshes.features import MEASURED, is_measured
from cocycle.topology import Domain
from cocycle.training.config import FEATURES_ONLY, MANY_FEATURES, MAX_FOOTPRINT, Candidate, complexes_within
from cocycle.training.features.structure import is_featureless
from cocycle.training.incontext.estimator import suits as suits_incontext
from cocycle.training.tasks import Fold
from cocycle.training.trees.estimator import why_no_trees

OF_FLOWS = ("sccnn", "scnn", "scone")
OF_DOMAIN = {
    Domain.HYPERGRAPH: ("unigcnii", "allsettransformer", "edhnn", "hnhn"),
    Domain.SIMPLICIAL: ("cwn", "sccn", "sccnn", "nsd", "gin"),
    Domain.CELL: ("cwn", "can", "sccn", "nsd", "gin"),
    Domain.COMBINATORIAL: ("hmc", "gccn", "unigcnii"),
}
VARIANTS: dict[str, tuple[str, dict[str, Any]]] = {
    "deep_nsd": ("nsd", {"trunk": True, "stalk": 2}),
    "dirgcn_in": ("dirgcn", {"way": "in"}),
}
MOST_RING_DEGREE = 4  # the number of short cycles explodes with the mean degree


def usual_model(fold: Fold, options: Mapping[str, Any]) -> str:
    """The default of `train`. Options that only a sheaf network takes ask for one."""
    name = _networks(fold)[0]
    of_sheaves = asdict(architecture("nsd")()).keys() - asdict(architecture(name)()).keys()
    asks_for_sheaf = of_sheaves & options.keys() or str(options.get("readout")).lower() == "loops"
    return "nsd" if asks_for_sheaf and architecture(name).domain is Domain.GRAPH else name


def shortlist(fold: Fold) -> dict[str, Candidate]:
    """Those of `compare`, by name."""
    names = [*_networks(fold), *(["incontext"] if suits_incontext(fold) else [])]
    names += [] if why_no_trees(fold) else ["trees"]
    return {name: replace(Candidate.of(*VARIANTS.get(name, (name, {}))), name=name) for name in (*names, FEATURES_ONLY)}


def _networks(fold: Fold) -> list[str]:
    data, K, nodes = fold.data, fold.data.complex, fold.data.columns_of(0)
    if K.flows or (data.target is not None and data.target.oriented):
        return [*OF_FLOWS]
    if data.molecules is not None:
        return ["cin", "gin"]
    if is_measured(data):  # the edges determine a triangle's shape, but not the user's own columns of it
        needs_faces = fold.rank != 2 and set(data.columns_of(2).names) - MEASURED
        return ["cwn", "sage"] if needs_faces else ["sage", "resgcn", "cwn"]
    if K.domain is not Domain.GRAPH:
        return [*OF_DOMAIN[K.domain]]
    if not complexes_within(MAX_FOOTPRINT, architecture("nsd")(), K):  # so they must sample
        return ["nsd", "gcn", "sage"]
    if len(K) > 1:
        has_rings = 2 * K.count(1) <= MOST_RING_DEGREE * K.count(0)
        return ["nsd", "gin", "sage", "deep_nsd", *(["cwn"] if has_rings else [])]
    if not fold.transductive:
        return ["nsd", "gcn", "sage", "deep_nsd"]
    if nodes.sparse or nodes.documents or len(nodes.names) > MANY_FEATURES:
        one_way = ["dirgcn", "dirgcn_in"] if data.directed else []
        return ["nsd", "gcn", "unigcnii", "resgcn", "sage", "deep_nsd", *one_way]
    if is_featureless(data) and not data.directed:
        return ["nsd", "gcn", "resgcn", "deep_nsd", *(["belief"] if fold.task.num_classes else [])]
    return ["resgcn", "sage", "deep_nsd"]
