"""The attention score of each head for each sender.

The paths ``u_ih = W_h z_i + b_h`` are never formed: whatever is linear in them is linear in z.
"""

from itertools import pairwise

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from cocycle import ops
from cocycle.nn import Dropout

SMALLEST_CHUNK = 1024


def _uniform(fan_in: int, *shape: int) -> nn.Parameter:
    return nn.Parameter(torch.empty(shape).uniform_(-(fan_in**-0.5), fan_in**-0.5))


class Paths(nn.Module):
    """One affine map per head. Heads that shared it would give a frame no more directions than a node has senders."""

    def __init__(self, width: int, heads: int, bias: bool = True) -> None:
        super().__init__()
        self.weight = _uniform(width, heads, width, width)
        self.bias = _uniform(width, heads, width) if bias else None

    def read(self, z: Float[Tensor, "nodes d"], a: Float[Tensor, "heads k d"]) -> Float[Tensor, "nodes heads k"]:
        """``a_h u_ih``."""
        shift = None if self.bias is None else (a @ self.bias[..., None]).flatten()
        return ops.linear(z, (a @ self.weight).flatten(0, 1), shift).unflatten(1, a.shape[:2])


class RawScorer(nn.Module):
    """``Lin(z_j ‖ z_i)``, as in the authors' code."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.weight, self.bias = _uniform(2 * width, 2 * heads, width), _uniform(2 * width, heads)

    def forward(self, senders: ops.Pattern, z: Tensor, paths: Paths) -> Float[Tensor, "entries heads"]:
        sent, own = ops.linear(z, self.weight).chunk(2, dim=1)
        return ops.pair_sum(senders, own + self.bias, sent)


class HeadScorer(nn.Module):
    """``a_h · u_jh + a'_h · u_ih + c_h``."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.weight, self.bias = _uniform(2 * width, heads, 2, width), _uniform(2 * width, heads)

    def forward(self, senders: ops.Pattern, z: Tensor, paths: Paths) -> Float[Tensor, "entries heads"]:
        sent, own = paths.read(z, self.weight).unbind(2)
        return ops.pair_sum(senders, own + self.bias, sent)


class HeadMLPScorer(nn.Module):
    """``MLP_h(u_jh ‖ u_ih)``, with the activation and dropout after each hidden layer.

    Entries go through in chunks that the backward pass recomputes, so memory is linear in the number of nodes.
    """

    def __init__(
        self, width: int, heads: int, hidden: list[int], activation: str = "leaky_relu", dropout: float = 0.0
    ) -> None:
        super().__init__()
        self.activation, self.drop = activation, Dropout(dropout)
        self.weight, self.bias = _uniform(2 * width, heads, 2 * hidden[0], width), _uniform(2 * width, heads, hidden[0])
        self.weights = nn.ParameterList(_uniform(a, heads, a, b) for a, b in pairwise([*hidden, 1]))
        self.biases = nn.ParameterList(_uniform(a, heads, 1, b) for a, b in pairwise([*hidden, 1]))

    def forward(self, senders: ops.Pattern, z: Tensor, paths: Paths) -> Float[Tensor, "entries heads"]:
        sent, own = (part.contiguous() for part in paths.read(z, self.weight).chunk(2, dim=2))
        size = max(len(z), SMALLEST_CHUNK)
        chunks = zip(*(senders.index(name, z.device).split(size) for name in ("rows", "columns")), strict=True)
        return torch.cat([checkpoint(self._score, own, sent, *chunk, use_reentrant=False) for chunk in chunks])

    def _score(self, own: Tensor, sent: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
        x = (own.index_select(0, rows) + sent.index_select(0, columns) + self.bias).transpose(0, 1)
        for weight, bias in zip(self.weights, self.biases, strict=True):
            x = torch.baddbmm(bias, self.drop(ops.ACTIVATIONS[self.activation](x)), weight)
        return x[..., 0].T


Scorer = RawScorer | HeadScorer | HeadMLPScorer
