"""The feed-forward block of a transformer."""

from itertools import pairwise

from torch import Tensor, nn

from cocycle import ops


class FeedForward(nn.Module):
    """LayerNorm, then affine maps through the given widths, with the activation between them and dropout after each."""

    def __init__(self, *widths: int, activation: str = "gelu", dropout: float = 0.0, bias: bool = True) -> None:
        super().__init__()
        self.activation, self.dropout, self.norm = activation, dropout, nn.LayerNorm(widths[0])
        self.linears = nn.ModuleList(nn.Linear(before, after, bias) for before, after in pairwise(widths))

    def forward(self, x: Tensor, then: nn.LayerNorm | None = None) -> Tensor:
        """``then`` normalises the result, in the same pass as the last dropout."""
        (first, *rest), p = self.linears, self.dropout if self.training else 0.0
        weight = first.get_parameter("weight")
        shift = nn.functional.linear(self.norm.bias, weight, first.bias)  # type: ignore[arg-type]
        x = ops.linear(x, weight * self.norm.weight, shift, first="standardize")
        for linear in rest:
            x = ops.linear(x, linear.weight, linear.bias, first=self.activation, dropout=p)  # type: ignore[arg-type]
        return ops.dropout(x, p) if then is None else ops.layer_norm(x, then.weight, then.bias, dropout=p)
