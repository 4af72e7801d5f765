from copy import deepcopy

import torch
from torch.testing import assert_close

from cocycle.training.muon import Muon


def test_hidden_matrices_follow_pytorch_s_muon_and_the_rest_its_adam_even_after_a_reload():
    torch.manual_seed(0)
    ours = torch.nn.Sequential(*(torch.nn.Linear(*sizes) for sizes in [(3, 8), (8, 16), (16, 8), (8, 8), (8, 8)]))
    theirs, start = deepcopy(ours), deepcopy(ours)
    hidden, others = [layer.weight for layer in theirs[1:]], [theirs[0].weight, *(layer.bias for layer in theirs)]
    peers = torch.optim.Muon(hidden, 0.003, 0.0, adjust_lr_fn="match_rms_adamw"), torch.optim.Adam(others, 0.01)
    muon = Muon(ours.parameters(), 0.0, [], width=8)
    for _ in range(4):
        for own, other in zip(ours.parameters(), theirs.parameters(), strict=True):
            own.grad = torch.randn_like(own)
            other.grad = own.grad.clone()
        for peer in peers:
            peer.step()
        muon.step(0.01)
        saved, muon = muon.state, Muon(ours.parameters(), 0.0, [], width=8)
        muon.load(saved)
    for own, other, first in zip(ours.parameters(), theirs.parameters(), start.parameters(), strict=True):
        assert (own - other).norm() < 0.05 * (other - first).norm()  # PyTorch's rounds to bfloat16
    assert_close(ours[0].state_dict(), theirs[0].state_dict())
    muon.zero_grad()
    assert all(parameter.grad is None for parameter in ours.parameters())
