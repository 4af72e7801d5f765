from copy import deepcopy

import networkx as nx
import pytest
import torch
from torch.testing import assert_close

import cocycle
from cocycle.training.config import TrainConfig
from cocycle.training.loop import Trainer


def optimizer(model, **options):
    return Trainer(
        model, model, cocycle.catalogue.Architecture(), TrainConfig(**options), torch.device("cpu")
    ).optimizer


@pytest.mark.parametrize("name", ["nsd", "gcn", "mlp", "gauge", "belief", "unigcnii"])
def test_input_decay_is_more_decay_for_the_maps_of_the_features_alone(name):
    K = cocycle.graph(list(nx.karate_club_graph().edges), x=torch.randn(34, 37))
    K = cocycle.lift.khop(K) if name == "unigcnii" else K
    ours = cocycle.build(name, in_channels=37).eval()
    theirs = deepcopy(ours)
    first = theirs.input_weights()
    assert first and all(any(37 <= size < 64 for size in weight.shape) for weight in first)
    rest = [weight for weight in theirs.parameters() if not any(weight is other for other in first)]
    peer = torch.optim.Adam([{"params": first, "weight_decay": 0.51}, {"params": rest}], 0.01, weight_decay=0.01)
    adam = optimizer(ours, weight_decay=0.01, input_decay=0.5)
    for model in ours, theirs:
        model(K)[0].square().mean().backward()
    adam.step(0.01)
    peer.step()
    for number, weight in enumerate(theirs.parameters()):
        if weight.grad is not None:
            assert_close(adam.state[f"{number}.exp_avg"], peer.state[weight]["exp_avg"])


def test_input_decay_is_refused_where_it_would_do_nothing():
    model = cocycle.nn.Model()
    with pytest.raises(cocycle.InputError, match="input_decay"):
        optimizer(model, input_decay=0.1)
