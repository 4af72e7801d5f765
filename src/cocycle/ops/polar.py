"""The orthogonal factor of many small matrices. It is for measuring, and has no gradient."""

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from cocycle.ops.cpu.rows import Array, portion
from cocycle.ops.cpu.tile import Size, size
from cocycle.ops.devices import in_chunks
from cocycle.ops.dispatch import as_array, kernels_accept
from cocycle.ops.jit import inlined
from cocycle.ops.threads import Thread, threaded

LARGEST = 8  # LAPACK is as fast beyond
SWEEPS = 30


@torch.no_grad()
def polar(H: Float[Tensor, "n d d"]) -> tuple[Float[Tensor, "n d d"], Float[Tensor, " n"]]:
    """``U Vᵀ`` and ``σ_min / σ_max`` of each ``H = U Σ Vᵀ``. Where the ratio is 0 or NaN, the factor means nothing."""
    if H.shape[1] > LARGEST or not kernels_accept(H):
        U, sigma, Vt = in_chunks(torch.linalg.svd, H)
        return U @ Vt, sigma[:, -1] / sigma[:, 0]
    blocks = as_array(H)
    Q, ratio = np.empty_like(blocks), np.empty(len(H), blocks.dtype)
    _polar(blocks, Q, ratio, size(H.shape[1]))
    return torch.from_numpy(Q), torch.from_numpy(ratio)


@inlined
def _turn(M: Array, p: int, q: int, cos: float, sin: float, d: Size) -> None:
    for k in range(len(d)):
        M[p, k], M[q, k] = cos * M[p, k] - sin * M[q, k], sin * M[p, k] + cos * M[q, k]


@inlined
def _dot(M: Array, p: int, q: int, d: Size) -> float:
    total = 0.0
    for k in range(len(d)):
        total += M[p, k] * M[q, k]
    return total


@inlined
def _sweep(A: Array, Ut: Array, d: Size) -> bool:
    """Turn each pair of rows until they are orthogonal. Says whether any was not yet."""
    turned = False
    for p in range(len(d)):
        for q in range(p + 1, len(d)):
            a, b, c = _dot(A, p, p, d), _dot(A, q, q, d), _dot(A, p, q, d)
            if c * c > 1e-30 * a * b:
                tan = np.copysign(2.0, b - a) * c / (abs(b - a) + np.sqrt((b - a) ** 2 + 4 * c * c))
                cos = 1 / np.sqrt(1 + tan * tan)
                _turn(A, p, q, cos, cos * tan, d)
                _turn(Ut, p, q, cos, cos * tan, d)
                turned = True
    return turned


@threaded
def _polar(thread: Thread, H: Array, Q: Array, ratio: Array, d: Size) -> None:
    """Jacobi's one-sided method, which takes A from H to ``Σ Vᵀ``."""
    A, Ut = np.empty((len(d), len(d))), np.empty((len(d), len(d)))
    for i in portion(len(H), thread):
        largest = 0.0
        for p in range(len(d)):
            for k in range(len(d)):
                largest = max(largest, abs(H[i, p, k]))
        for p in range(len(d)):
            for k in range(len(d)):
                A[p, k], Ut[p, k], Q[i, p, k] = H[i, p, k] / largest, p == k, 0
        for _ in range(SWEEPS):
            if not _sweep(A, Ut, d):
                break
        low, high = np.inf, 0.0
        for j in range(len(d)):
            sigma = np.sqrt(_dot(A, j, j, d))
            low, high = min(low, sigma), max(high, sigma)
            for p in range(len(d)):
                for k in range(len(d)):
                    Q[i, p, k] += Ut[j, p] * A[j, k] / sigma
        ratio[i] = low / high if largest > 0 else np.nan
