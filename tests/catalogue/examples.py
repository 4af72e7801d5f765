"""The surveyed architectures, and small complexes with awkward corners to run them on."""

import torch

import cocycle
from cocycle.catalogue import architecture, models
from cocycle.catalogue.survey import SchemeArchitecture
from cocycle.topology import lift

NAMES = [entry.name for entry in models() if issubclass(entry, SchemeArchitecture)]

_PAIRS = [(0, 1), (0, 2), (1, 2), (1, 3), (2, 3), (3, 4), (4, 5), (2, 4, 5), (6, 7)]
_HYPEREDGES = [(0, 1, 2, 3), (2, 3, 4), (5,), (1, 4), (0, 4, 5, 6, 7), (1, 4), (3, 7), ()]

# The first of each domain has cells of every rank. Every one ends in a node that lies in no cell.
COMPLEXES = {
    "hypergraph": {
        "isolated": cocycle.hypergraph(_HYPEREDGES, nodes=9),
        "weighted": cocycle.hypergraph(_HYPEREDGES, nodes=9, weights=[2, 0.5, 1, 3, 0, 1.5, 0.25, 4]),
        "no hyperedges": cocycle.hypergraph([], nodes=3),
    },
    "oriented": {
        "isolated": cocycle.simplicial_complex([(0, 1, 2), (1, 2, 3), (1, 2, 4), (3, 4), (3, 5, 6), (7, 8)], nodes=10),
        # The first polygon shares two edges with the second, whose signs cancel, and two with the third.
        "polygons": cocycle.cell_complex(
            [(0, 1, 2, 3), (0, 1, 3, 2), (4, 2, 1, 0), (4, 5, 6)], edges=[(6, 7), (8, 9)], nodes=11
        ),
        "no faces": cocycle.simplicial_complex([(0, 1), (1, 2), (0, 2), (2, 3)], nodes=5, rank=2),
        "no edges": cocycle.simplicial_complex([], nodes=3, rank=2),
    },
    "rank 3": {
        "isolated": cocycle.simplicial_complex([(0, 1, 2, 3), (1, 2, 3, 4), (3, 4, 5), (5, 6), (7, 8)], nodes=10),
        "no tetrahedra": cocycle.simplicial_complex([(0, 1, 2), (1, 2, 3)], nodes=5, rank=3),
    },
    "rank 1": {"graph": cocycle.graph([(0, 1), (1, 2), (0, 2), (2, 3), (4, 5)], nodes=7)},
    "combinatorial": {
        "isolated": cocycle.combinatorial_complex(
            {
                1: _PAIRS,
                2: [(0, 1, 2), (0, 1, 2, 3), (2, 3, 4, 5), (1, 3, 4), (0, 5, 8)],
                3: [(0, 1, 2, 3, 4), (2, 3, 4, 5, 6, 7)],
            },
            nodes=10,
        ),
        "no faces": cocycle.combinatorial_complex({1: _PAIRS, 2: [], 3: [(0, 1, 2, 3)]}, nodes=9),
        "no edges": cocycle.combinatorial_complex({1: [], 2: [(0, 1, 2), (1, 2, 3)], 3: []}, nodes=5),
    },
}


def complexes_for(name, options):
    """The examples that an architecture reads with these options, with random types if it knows several."""
    family = {"simplicial": "oriented", "cell": "oriented"}.get(domain := architecture(name).domain, domain)
    found = COMPLEXES[f"rank {options['top']}" if "top" in options else family]
    if options.get("rank") == 2:
        found = COMPLEXES["rank 3"]
    if types := options.get("types"):
        return {key: K.with_types({r: torch.randint(types, (K.count(r),)) for r in (0, 1)}) for key, K in found.items()}
    return found


def lifted(name, K, **options):
    """K after the liftings that an architecture asks for."""
    entry = architecture(name)(**options)
    for _ in range(4):
        if (lifting := entry.lifting_for(K)) is None:
            return K
        K = lift.by_name(lifting)(K)
    raise AssertionError(f"{name} never stops asking for liftings.")


def perturbed(module):
    """In float64 and evaluation mode, with no parameter or running statistic left at a special value."""
    module = module.double().eval()
    with torch.no_grad():
        for values in module.parameters():
            values += 0.2 * torch.randn_like(values)
        for name, values in module.named_buffers():
            if "running" in name:
                values += 0.5 * torch.rand_like(values)
    return module


def layer_of(name, width=8, layer=1, inputs=None, **options):
    return architecture(name)(**options).scheme(layer).build(width, inputs)
