from copy import deepcopy

import torch
from torch.testing import assert_close

from cocycle.training.adam import Adam


def test_steps_are_those_of_pytorch_even_after_a_reload():
    ours = torch.nn.ModuleList([torch.nn.Linear(3, 3), torch.nn.Linear(3, 3)])
    theirs, x = deepcopy(ours), torch.randn(9, 3)
    adam, peer = Adam(ours.parameters(), 0.1), torch.optim.Adam(theirs.parameters(), weight_decay=0.1, fused=True)
    for step, used in enumerate([1, 1, 0, 1, 0]):  # a layer with no gradient keeps its weights and its count
        for layers, optimizer in ((ours, adam), (theirs, peer)):
            optimizer.zero_grad()
            layers[used](x).square().sum().backward()
        peer.param_groups[0]["lr"] = rate = 0.1 / (1 + step)
        peer.step()
        adam.step(rate)
        saved, adam = adam.state, Adam(ours.parameters(), 0.1)
        adam.load(saved)
    assert_close(ours.state_dict(), theirs.state_dict(), rtol=0, atol=0)
    state = {f"{number}.{name}": x for number, some in peer.state_dict()["state"].items() for name, x in some.items()}
    assert_close(adam.state, state, rtol=0, atol=0)
