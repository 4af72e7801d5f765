import pytest
import torch

import cocycle
from cocycle.catalogue.custom import TopFraction
from cocycle.scheme import Scheme, Stage, x


@pytest.mark.parametrize(("share", "expected"), [(0.1, [3, 3, 5]), (0.28, [7, 9, 14]), (1 / 3, [9, 10, 17])])
def test_top_fraction_rounds_up_but_not_for_a_rounding_error(share, expected):
    """In floating point, 0.28 × 25 and 0.28 × 50 are just above 7 and 14."""
    scores = [torch.randperm(nodes).float()[:, None] for nodes in (25, 30, 50)]
    K = cocycle.batch([cocycle.graph([], x=some) for some in scores])
    layer = Scheme(Stage(rank=0, update=TopFraction(x, x.memory("kept"), share))).build(channels=1)
    kept = layer(K, K.features)[0].bool()
    assert torch.equal(kept, torch.cat([some >= len(some) - k for some, k in zip(scores, expected, strict=True)]))
