"""The models that are worth trying first on some data."""

from cocycle.catalogue import architecture
from cocycle.data import Dataset
from cocycle.topology import Domain
from cocycle.training.config import FEATURES_ONLY, MAX_FOOTPRINT, complexes_within

OF_FLOWS = ("sccnn", "scnn", "scone")
OF_DOMAIN = {
    Domain.GRAPH: ("nsd", "nsp", "gcn", "belief", "unigcnii"),
    Domain.HYPERGRAPH: ("unigcnii", "allsettransformer", "edhnn", "hnhn"),
    Domain.SIMPLICIAL: ("cwn", "sccn", "sccnn", "nsd", "gcn"),
    Domain.CELL: ("cwn", "can", "sccn", "nsd", "gcn"),
    Domain.COMBINATORIAL: ("hmc", "gccn", "unigcnii"),
}
OF_RINGS = "cwn"
MOST_RING_DEGREE = 4  # the number of short cycles explodes with the mean degree


def usual_models(data: Dataset) -> tuple[str, ...]:
    """Those of the data's domain, or of flows. The first is the default of `train`."""
    flows = data.complex.flows or (data.target is not None and data.target.oriented)
    return OF_FLOWS if flows else OF_DOMAIN[data.complex.domain]


def shortlist(data: Dataset) -> list[str]:
    """The usual model of the domain comes first, and the perceptron last."""
    K, names = data.complex, [*usual_models(data)]
    sparse = 2 * K.count(1) <= MOST_RING_DEGREE * K.count(0)
    if K.domain is Domain.GRAPH and not complexes_within(MAX_FOOTPRINT, architecture(names[0])(), K):
        names = [name for name in names if architecture(name)().hops is not None] or names
    elif K.domain is Domain.GRAPH and names[0] not in OF_FLOWS and len(K) > 1 and sparse:
        names.append(OF_RINGS)
    if K.domain is Domain.GRAPH and data.target is not None and data.target.rank:
        # The labels are on edges, which a model of hypergraphs would replace.
        names = [name for name in names if architecture(name).domain is not Domain.HYPERGRAPH]
    return [*names, FEATURES_ONLY]
