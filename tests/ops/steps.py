"""A training step of every model in the catalogue, on any device."""

from itertools import combinations

import torch

import cocycle
from cocycle.catalogue import models
from cocycle.nn import Readout
from tests.catalogue.examples import lifted

VARIANTS = [
    ("nsd", {"maps": "general", "normalize": "none", "high_pass": True, "learn_weights": True}),
    ("nsp", {"maps": "general", "stalk": 2}),
    ("nsp", {"maps": "orthogonal", "stalk": 4, "normalize": "none"}),
    ("gauge", {"scorer_depth": 1, "scorer_dropout": 0.1}),
    ("belief", {"triangles": True}),
]
MODELS = {entry.name: (entry.name, {}) for entry in models() if entry.trains} | {
    f"{name}:{','.join(f'{key}={value}' for key, value in options.items())}": (name, options)
    for name, options in VARIANTS
}


class Step(torch.nn.Module):
    """A model with a readout of whole complexes, and a batch for it that has an isolated node."""

    def __init__(self, label, dropout=0.0):
        super().__init__()
        name, options = MODELS[label]
        shapes = [[*combinations(range(4), 2), (3, 4), (4, 5)], [(0, 1), (1, 2), (2, 3), (0, 3), (0, 4), (1, 4)]]
        graphs = [cocycle.graph(edges, x=torch.randn(6, 3), weights=torch.rand(len(edges))) for edges in shapes]
        self.K = lifted(name, cocycle.batch(graphs), **options)
        self.model = cocycle.build(name, 3, width=8, dropout=dropout, **options)
        self.readout = Readout(self.model, 2, None, pooling="mean")

    def forward(self, K):
        embeddings, own_loss = self.model.with_loss(K)
        output = self.readout(K, embeddings)
        loss = output.square().mean() + own_loss
        return output, torch.autograd.grad(loss, list(self.parameters()), materialize_grads=True)
