"""Simplicial layers. Terms are written in the order in which their weights are numbered."""

import torch
from torch import relu, tanh
from torch.linalg import matrix_power

from tests.catalogue.dense.notation import D, dot, gat, join, lrelu, mix, pairs, pat, reduce, rn, sm, sn, triples


def total(w, *terms):
    """``Σ X W`` over the terms, each with the next W."""
    return sum(X @ w.W() for X in terms)


def beside(h, r, top, B):
    """What comes from the rank below and from the rank above, where they exist."""
    return ([B(r).T @ h[r - 1]] if r > 0 else []) + ([B(r + 1) @ h[r + 1]] if r < top else [])


def powers(M, X, order, first=1):
    return [matrix_power(M, k) @ X for k in range(first, order + 1)]


def mpsn(K, h, w, top=2, signed=False, aggr="sum", sigma=None):
    sigma, B = sigma or (tanh if signed else relu), K.B if signed else K.U

    def phi(*X):
        return sigma(join(*X) @ w.W() if signed else w.Lin()(*X))

    def update(r):
        sides = [(B(r).T, r - 1)] * (r > 0) + [(B(r + 1), r + 1)] * (r < top)
        H, messages = h[r], []
        for M, s in sides:
            into, x, y, sign = pairs(M)
            messages.append(reduce(into, phi(H[x], sign * h[s][y]), aggr))
        for M, s in sides:
            into, x, y, z = triples(M)
            own, other = M[x, z, None], M[y, z, None]
            messages.append(reduce(into, phi(H[x], own * other * H[y], own * h[s][z]), aggr))
        return phi(H, *messages)

    return {r: update(r) for r in range(top + 1)}


def mpsn_linear(K, h, w, scale=True, sigma=tanh):
    return {1: sigma(total(w, K.B(1).T @ h[0], K.L(1, scale) @ h[1], K.B(2) @ h[2]))}


def scconv(K, h, w, sigma=tanh):
    B1, B2, I1 = K.B(1), K.B(2), K.I(1)
    over_D1, D2, D5 = D(2 * K.U(1).sum(1), -1), D(K.U(2).sum(1).clamp(min=1)), D(K.U(2).sum(1) + 1)
    Gu = I1 - K.Lu(1) @ (D2 + I1).inverse() / 3
    Gd = (D2 + I1) @ (D2.inverse() + I1 - B1.T @ over_D1 @ B1)
    return {
        0: sigma(total(w, rn(K.Au(0) + K.I(0)) @ h[0], over_D1 @ B1 @ h[1])),
        1: sigma(total(w, D2 @ B1.T @ over_D1 @ h[0], (Gu + Gd) @ h[1], B2 @ h[2] / 3)),
        2: sigma(total(w, B2.T @ D5.inverse() @ h[1], (2 * K.I(2) + B2.T @ D5.inverse() @ B2) @ h[2])),
    }


def bscnet(K, h, w, rank=1, scale=True, sigma=tanh, G=None):
    r, G = rank, K.B(rank + 1) if G is None else G
    return {
        r: sigma(total(w, K.L(r, scale) @ h[r], G @ h[r + 1])),
        r + 1: sigma(total(w, K.L(r + 1, scale) @ h[r + 1], G.T @ h[r])),
    }


def snn(K, h, w, top=2, order=2, scale=True, sigma=tanh):
    return {r: sigma(total(w, *powers(K.L(r, scale), h[r], order), h[r])) for r in range(top + 1)}


def san(K, h, w, order=2, harmonic=5, signed=False, scale=True, sigma=None):
    def side(L):
        each = [h[1] @ w.W() for _ in range(order)]
        Z = join(*each).abs() if signed else join(*each)
        T = gat(pat(L), Z, Z, w.a(), w.a())[0] * (L.sign() if signed else 1)
        return sum(matrix_power(T, k) @ Z_k for k, Z_k in enumerate(each, 1))

    projection = matrix_power(K.I(1) - (1 if scale else 0.1) * K.L(1, scale), harmonic)
    sigma = sigma or (tanh if signed else relu)
    return {1: sigma(side(K.Ld(1)) + side(K.Lu(1)) + projection @ h[1] @ w.W())}


def sat(K, h, w, rank=1, heads=1, sigma=tanh):
    def side(A, L):
        Z, own = h[rank] @ w.W(), K.I(rank)
        return mix(gat(A + own, Z.abs(), Z.abs(), w.a(), w.a(), heads) * (A * L.sign() + own), Z)

    down = side(K.Ad(rank), K.Ld(rank)) if rank else 0
    return {rank: sigma(down + side(K.Au(rank), K.Lu(rank)))}


def _there_and_back(w, sigma, M, H):
    there = sigma(M @ H @ w.W())
    return M.T @ there @ w.W()


def hsn_link(K, h, w, sigma=relu):
    return {0: sum(_there_and_back(w, sigma, M, h[0]) for M in (K.Au(0), K.U(1).T))}


def hsn_node(K, h, w, rounds=1, sigma=relu):
    A, U = K.Au(0), K.U(1)
    nodes = _there_and_back(w, sigma, A, h[0])
    F = E = U.T @ h[0] @ w.W()
    for _ in range(rounds):
        F = sigma(_there_and_back(w, sigma, K.Au(1), F))
    return {0: nodes + total(w, A @ U @ F, A @ U @ E)}


def hsn_embed(K, h, w, sigma=relu):
    return {1: sum(_there_and_back(w, sigma, M, h[1]) for M in (K.U(1), sn(K.Au(1) + K.I(1)), K.U(2).T))}


def sca_amps(K, h, w, top=2, sigma=relu):
    def update(r):
        H, above = h[r], h[r + 1]
        into, x, y, z = triples(K.U(r + 1))
        neighbours = into @ sigma(w.Lin()(H[x], H[y], above[z]))
        into, x, z, _ = pairs(K.U(r + 1))
        return sigma(H @ w.W() + neighbours + into @ sigma(w.Lin()(H[x], above[z])))

    return {r: update(r) for r in range(top)}


def _t(w, P, X, Y, heads):
    Q, Z = X @ w.W(), Y @ w.W()
    return mix(gat(P, Q, Z, w.a(), w.a(), heads), Z)


def sca_cmps(K, h, w, top=2, heads=1, sigma=relu):
    return {
        r: sigma(_t(w, K.Ad(r), h[r], h[r], heads) + _t(w, K.U(r).T, h[r], h[r - 1], heads) + h[r] @ w.W())
        for r in range(1, top + 1)
    }


def sca_hcmps(K, h, w, top=2, heads=1, sigma=relu):
    def update(r):
        faces = _t(w, K.U(r).T, h[r], h[r - 1], heads) if r > 0 else 0
        cofaces = _t(w, K.U(r + 1), h[r], h[r + 1], heads) if r < top else 0
        return sigma(h[r] @ w.W() + faces + cofaces)

    return {r: update(r) for r in range(top + 1)}


def dist2cycle(K, h, w, sigma=tanh):
    M = K.L(1) + K.I(1)
    return {1: sigma((pat(M) * M.inverse()) @ h[1] @ w.W())}


def sgat(K, h, w, top=2, heads=1, sigma=relu):
    def update(r):
        Z, Y = h[r] @ w.W(), h[r + 1] @ w.W()
        Y = torch.cat([Y, Y.new_zeros(1, Y.shape[1])])
        into, x, y, z = triples(K.U(r + 1), itself=True)
        return sigma(mix(sm(into, lrelu(sum(dot(w.a(), X, heads) for X in (Z[x], Z[y], Y[z])))), Z[y]))

    return {r: update(r) for r in range(top)}


def scone(K, h, w, scale=True, sigma=tanh):
    return {1: sigma(total(w, K.Ld(1, scale) @ h[1], K.Lu(1, scale) @ h[1], h[1]))}


def scnn(K, h, w, rank=1, lower_order=2, upper_order=2, scale=True, sigma=tanh):
    down = powers(K.Ld(rank, scale), h[rank], lower_order) if rank else []
    return {rank: sigma(total(w, *down, *powers(K.Lu(rank, scale), h[rank], upper_order), h[rank]))}


def sccnn(K, h, w, top=2, order=2, scale=True, sigma=tanh):
    def update(r):
        terms = []
        laplacians = [K.Ld(r, scale)] * (r > 0) + [K.Lu(r, scale)] * (r < top)
        for L, X in zip(laplacians, beside(h, r, top, K.B), strict=True):
            terms += powers(L, X, order, first=0) + powers(L, h[r], order)
        return sigma(total(w, *terms, h[r]))

    return {r: update(r) for r in range(top + 1)}


def scn(K, h, w, top=2, norm=True, sigma=tanh):
    operators = {r: 2 * K.I(r) + K.L(r) for r in range(top + 1)}
    return {r: sigma((sn(M) if norm else M) @ h[r] @ w.W()) for r, M in operators.items()}


def sccn(K, h, w, top=2, scale=True, sigma=tanh):
    return {r: sigma(total(w, K.L(r, scale) @ h[r], *beside(h, r, top, K.B))) for r in range(top + 1)}
