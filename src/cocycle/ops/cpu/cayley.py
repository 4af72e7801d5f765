"""The Cayley map for d = 2 and 3. A plane rotation is the corner of a spatial one."""

from cocycle.ops.cpu.memory import empty, empty_like
from cocycle.ops.cpu.rows import Array, portion
from cocycle.ops.cpu.tile import Size, size
from cocycle.ops.jit import inlined
from cocycle.ops.threads import Thread, threaded


def forward(d: int, theta: Array) -> tuple[Array]:
    R = empty((len(theta), d, d), theta)
    _forward(theta, R, size(d))
    return (R,)


def backward(d: int, needs: tuple[bool, ...], theta: Array, dR: Array) -> tuple[Array]:
    dtheta = empty_like(theta)
    _backward(theta, dR, dtheta, size(d))
    return (dtheta,)


@inlined
def _angles(theta: Array, i: int, d: Size) -> tuple[float, float, float, float]:
    """The entries of S below its diagonal, and the a of ``R = I + a (S + S²/2)``."""
    p, q, r = (theta[i, 0], theta[i, 1], theta[i, 2]) if len(d) == 3 else (theta[i, 0], 0.0, 0.0)
    return p, q, r, 4 / (4.0 + p * p + q * q + r * r)


@threaded
def _forward(thread: Thread, theta: Array, R: Array, d: Size) -> None:
    for i in portion(len(theta), thread):
        p, q, r, a = _angles(theta, i, d)
        R[i, 0, 0], R[i, 1, 1] = 1 - a * (p * p + q * q) / 2, 1 - a * (p * p + r * r) / 2
        R[i, 1, 0], R[i, 0, 1] = a * (p - q * r / 2), a * (-p - q * r / 2)
        if len(d) == 3:
            R[i, 2, 2] = 1 - a * (q * q + r * r) / 2
            R[i, 2, 0], R[i, 0, 2] = a * (q + p * r / 2), a * (-q + p * r / 2)
            R[i, 2, 1], R[i, 1, 2] = a * (r - p * q / 2), a * (-r - p * q / 2)


@threaded
def _backward(thread: Thread, theta: Array, G: Array, dtheta: Array, d: Size) -> None:
    for i in portion(len(theta), thread):
        p, q, r, a = _angles(theta, i, d)
        # The gradients of ⟨G, S⟩ and of ⟨G, S²/2⟩, which are linear and quadratic in θ.
        lp, lq, lr = G[i, 1, 0] - G[i, 0, 1], 0.0, 0.0
        sp, sq, sr = -p * (G[i, 0, 0] + G[i, 1, 1]), 0.0, 0.0
        if len(d) == 3:
            lq, lr = G[i, 2, 0] - G[i, 0, 2], G[i, 2, 1] - G[i, 1, 2]
            g01, g02, g12 = G[i, 0, 1] + G[i, 1, 0], G[i, 0, 2] + G[i, 2, 0], G[i, 1, 2] + G[i, 2, 1]
            sp += (r * g02 - q * g12) / 2
            sq = -q * (G[i, 0, 0] + G[i, 2, 2]) - (r * g01 + p * g12) / 2
            sr = -r * (G[i, 1, 1] + G[i, 2, 2]) + (p * g02 - q * g01) / 2
        through_a = a / 2 * (p * (lp + sp / 2) + q * (lq + sq / 2) + r * (lr + sr / 2))
        dtheta[i, 0] = a * (lp + sp - p * through_a)
        if len(d) == 3:
            dtheta[i, 1], dtheta[i, 2] = a * (lq + sq - q * through_a), a * (lr + sr - r * through_a)
