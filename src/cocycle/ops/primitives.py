"""The differentiable operations that carry all of the indexing, and all of the speed.

Shapes are checked here, because the kernels behind them check nothing.
"""

import math

import torch
from jaxtyping import Float
from torch import Tensor

from cocycle.errors import require
from cocycle.ops import definitions, rotations
from cocycle.ops.cpu import cayley as cayley_kernel
from cocycle.ops.cpu import elu_step as elu_step_kernel
from cocycle.ops.cpu import gelu as gelu_kernel
from cocycle.ops.cpu import laplacian as laplacian_kernel
from cocycle.ops.cpu import layer_norm as layer_norm_kernel
from cocycle.ops.cpu import linear as linear_kernel
from cocycle.ops.cpu import maximum as maximum_kernel
from cocycle.ops.cpu import mix as mix_kernel
from cocycle.ops.cpu import pair_dot as pair_dot_kernel
from cocycle.ops.cpu import pair_sum as pair_sum_kernel
from cocycle.ops.cpu import product as product_kernel
from cocycle.ops.cpu import relu_sum as relu_sum_kernel
from cocycle.ops.cpu import softmax as softmax_kernel
from cocycle.ops.cpu import tanh as tanh_kernel
from cocycle.ops.cpu import whiten as whiten_kernel
from cocycle.ops.dispatch import Primitive, expect_shape, length_as_block
from cocycle.ops.mask import Mask
from cocycle.ops.pattern import Arcs, Pattern

Blocks = Float[Tensor, "entries d"] | Float[Tensor, "entries d d"]
"""One d × d block per entry. Diagonal blocks are given by their diagonals."""

_product = Primitive(definitions.product, product_kernel)
_pair_sum = Primitive(definitions.pair_sum, pair_sum_kernel)
_pair_dot = Primitive(definitions.pair_dot, pair_dot_kernel)
_softmax = Primitive(definitions.softmax, softmax_kernel)
_relu_sum = Primitive(definitions.relu_sum, relu_sum_kernel)
_maximum = Primitive(definitions.maximum, maximum_kernel)
_whiten = Primitive(definitions.whiten, whiten_kernel)
_laplacian = Primitive(definitions.laplacian, laplacian_kernel, results=2)
_cayley = Primitive(rotations.cayley, cayley_kernel)
_linear = Primitive(definitions.linear, linear_kernel)
_layer_norm = Primitive(definitions.layer_norm, layer_norm_kernel)
_gelu = Primitive(definitions.gelu, gelu_kernel)
_tanh = Primitive(definitions.tanh, tanh_kernel)
_mix = Primitive(definitions.mix, mix_kernel)
_elu_step = Primitive(definitions.elu_step, elu_step_kernel)


def product(
    pattern: Pattern, values: Tensor, x: Float[Tensor, "columns ..."], diagonal: Tensor | None = None
) -> Float[Tensor, "rows ..."]:
    """``y_i = diagonal_i x_i + Σ_j values_ij x_j``.

    The values are one number per entry, or `Blocks`; a diagonal block is also one number per
    head. Blocks read each row of x as a d × f matrix, whether it comes flattened or not.
    """
    rows, columns = pattern.shape
    expect_shape("x", x, columns, *x.shape[1:])
    if diagonal is not None:
        require(rows == columns, "The shape of a matrix with a diagonal", pattern.shape, "square")
        expect_shape("diagonal", diagonal, rows, *values.shape[1:])
    if values.ndim == 1:
        values, diagonal = values[:, None], None if diagonal is None else diagonal[:, None]
    d, numbers = _block_size("values", values, pattern), math.prod(x.shape[1:])
    require(numbers % d == 0, "The width of x", numbers, f"a multiple of the block size {d}")
    if x.ndim == 3 and x.shape[1] == d:  # not a view, so that what follows may work in place
        return _product(pattern, values, diagonal, x, block=d)
    y = _product(pattern, values, diagonal, x.reshape(columns, d, numbers // d), block=d)
    return y.view(rows, *x.shape[1:])


def pair_sum(
    pattern: Pattern, receivers: Float[Tensor, "rows k"], senders: Float[Tensor, "columns k"]
) -> Float[Tensor, "entries k"]:
    """``receivers_i + senders_j`` for each entry (i, j): a linear map of a pair, applied per cell."""
    expect_shape("receivers", receivers, pattern.shape[0], receivers.shape[-1])
    expect_shape("senders", senders, pattern.shape[1], receivers.shape[-1])
    return _pair_sum(pattern, receivers, senders)


def pair_dot(
    pattern: Pattern, receivers: Float[Tensor, "rows heads f"], senders: Float[Tensor, "columns heads f"]
) -> Float[Tensor, "entries heads"]:
    """``receivers_i · senders_j`` for each entry (i, j) and head."""
    _, heads, f = receivers.shape
    expect_shape("receivers", receivers, pattern.shape[0], heads, f)
    expect_shape("senders", senders, pattern.shape[1], heads, f)
    return _pair_dot(pattern, receivers, senders, block=heads)


def softmax(pattern: Pattern, scores: Float[Tensor, "entries heads"]) -> Float[Tensor, "entries heads"]:
    """The softmax within each row, for each head."""
    expect_shape("scores", scores, pattern.entries, scores.shape[-1])
    return _softmax(pattern, scores)


def relu_sum(
    pattern: Pattern,
    weights: Float[Tensor, " entries"],
    own: Float[Tensor, "rows k"],
    sent: Float[Tensor, "columns k"],
    bridges: Pattern | None = None,
    bridged: Float[Tensor, "bridges k"] | None = None,
) -> Float[Tensor, "rows k"]:
    """``Σ_j weights_ij ReLU(own_i + sent_j + bridged_z)``; the columns of ``bridges`` give each entry's z."""
    k = own.shape[-1]
    expect_shape("weights", weights, pattern.entries)
    expect_shape("own", own, pattern.shape[0], k)
    expect_shape("sent", sent, pattern.shape[1], k)
    if bridges is not None and bridged is not None:
        expect_shape("weights", weights, bridges.entries)
        expect_shape("bridged", bridged, bridges.shape[1], k)
    evaluate = definitions.relu_sum if weights.requires_grad else _relu_sum  # the kernel takes weights as fixed
    return evaluate((pattern, bridges), own, sent, bridged, weights)


def maximum(pattern: Pattern, values: Float[Tensor, "entries k"]) -> Float[Tensor, "rows k"]:
    """The largest value among each row's entries, and 0 for an empty row."""
    expect_shape("values", values, pattern.entries, values.shape[-1])
    return _maximum(pattern, values)


def whiten(
    pattern: Pattern, blocks: Blocks, weights: Float[Tensor, "entries d"] | None = None, shift: float = 0.0
) -> Blocks:
    """``F_ij (D_i + shift I)^-½``, where ``D_i = Σ_j F_ijᵀ diag(weights_ij) F_ij``.

    The root is the symmetric one. With no shift it is 0 on the directions where D_i is
    within rounding of 0, and derivatives hold those directions fixed.
    """
    d = _block_size("blocks", blocks, pattern)
    if weights is not None:
        expect_shape("weights", weights, pattern.entries, d)
    tolerance = 0.0 if shift else 4 * d * torch.finfo(blocks.dtype).eps
    return _whiten((pattern, float(shift), tolerance), blocks, weights, block=d)


def laplacian_blocks(
    arcs: Arcs, maps: Blocks, coupling: Float[Tensor, "entries d"] | None = None
) -> tuple[Blocks, Tensor]:
    """The blocks ``−F_vuᵀ S F_uv`` on the arcs, and ``Σ_u F_vuᵀ |S| F_vu`` on the nodes.

    F is the map of each arc, and S the diagonal matrix of its coupling (by default I).
    """
    d = _block_size("maps", maps, arcs)
    if coupling is not None:
        expect_shape("coupling", coupling, arcs.entries, d)
    return _laplacian(arcs, maps, coupling, block=d)


def cayley(theta: Float[Tensor, "n size"], d: int) -> Float[Tensor, "n d d"]:
    """``(I − S/2)⁻¹ (I + S/2)`` for the skew matrix S with θ below its diagonal, row by row."""
    expect_shape("theta", theta, len(theta), d * (d - 1) // 2)
    return _cayley(d, theta) if d in (2, 3) else rotations.cayley(d, theta)


def dropout(x: Tensor, rate: float, training: bool = True) -> Tensor:
    """Zero each number with probability ``rate``, and scale the others to keep the mean."""
    return Mask.draw(rate if training else 0.0, x)(x)


def linear(
    x: Float[Tensor, "n i"],
    weight: Float[Tensor, "o i"],
    bias: Float[Tensor, " o"] | None = None,
    first: str | None = None,
    dropout: float = 0.0,
) -> Tensor:
    """``x weightᵀ + bias``. ``first`` may "standardize" each row, or name an activation, which dropout follows."""
    require(not dropout or first in definitions.ACTIVATIONS, "What comes before dropout", first, "an activation")
    fits = x.shape[1:] == weight.shape[1:] and (bias is None or bias.shape == weight.shape[:1])
    fast = fits and first in linear_kernel.FUSED and linear_kernel.suits(len(x), x.shape[1], len(weight))
    setting, block = (first, Mask.draw(dropout, x)), length_as_block(x) if first == "standardize" else 1
    if first == "gelu" and not fast:
        return torch.nn.functional.linear(_gelu(setting[1], x), weight, bias)
    return _linear(setting, x, weight, bias, block=block) if fast else definitions.linear(setting, x, weight, bias)


def layer_norm(
    x: Float[Tensor, "n d"], weight: Float[Tensor, " d"], bias: Float[Tensor, " d"], dropout: float = 0.0
) -> Float[Tensor, "n d"]:
    """Dropout, and then each row with mean 0 and variance 1, times the weight, plus the bias."""
    expect_shape("weight", weight, x.shape[-1])
    expect_shape("bias", bias, x.shape[-1])
    return _layer_norm(Mask.draw(dropout, x), x, weight, bias, block=length_as_block(x))


def tanh(x: Tensor) -> Tensor:
    return _tanh(None, x) if x.numel() >= 2**15 else x.tanh()  # below that, the call costs more than it saves


def mix(
    x: Float[Tensor, "n d f"], left: Float[Tensor, "d d"], right: Float[Tensor, "f f"], dropout: float = 0.0
) -> Float[Tensor, "n d f"]:
    """``left @ dropout(x) @ right``, for each of many small matrices x."""
    _, d, f = x.shape
    expect_shape("left", left, d, d)
    expect_shape("right", right, f, f)
    mask = Mask.draw(dropout, x)
    return _mix(mask, x, left, right, block=d) if f <= mix_kernel.WIDEST else definitions.mix(mask, x, left, right)


def elu_step(
    drive: Float[Tensor, "n d f"],
    step: float,
    x: Float[Tensor, "n d f"],
    gain: Float[Tensor, " d"] | None = None,
    before: Float[Tensor, "n d f"] | None = None,
) -> Float[Tensor, "n d f"]:
    """``gain x + (x − before) − step ELU(drive)``. By default the gain is 1, and before is x."""
    n, d, f = drive.shape
    for name, tensor, shape in (("x", x, (n, d, f)), ("gain", gain, (d,)), ("before", before, (n, d, f))):
        if tensor is not None:
            expect_shape(name, tensor, *shape)
    return _elu_step(step, drive, x, gain, before)


def _block_size(name: str, blocks: Tensor, pattern: Pattern) -> int:
    d = max(blocks.shape[-1], 1)
    expect_shape(name, blocks, pattern.entries, *([d, d] if blocks.ndim > 2 else [d]))
    return d
