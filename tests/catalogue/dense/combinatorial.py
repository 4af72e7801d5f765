"""Layers on combinatorial complexes."""

from collections import defaultdict

import torch
from torch import relu

from tests.catalogue.dense.notation import D, dot, lrelu, pat, rn, sharing, sm


def _neighbourhood(K, text):
    """The rank that sends, the rank that receives, and the matrix."""
    s = int(text[0])
    if text[1] in "ud":
        return s, s, K.Au(s) if text[1] == "u" else K.Ad(s)
    t = int(text[2])
    G = K.C(t, s) if t < s else K.C(s, t).T
    return (s, s, sharing(G.T)) if text[1] == "~" else (s, t, G)


def _hoan(K, h, w, sigma, reads, writes, wiring, attention, W_numbers, attention_numbers):
    """The numbers name each block's weights, in the order of the wiring.

    A convolution has one W. Attention has ``W_s, a_s, W_t, a_t``, without the last two if the receiver
    has no features yet, and ``-`` for the reverse of an earlier block.
    """
    H, numbers = (
        {r: h[r] for r in reads},
        iter((attention_numbers if attention else W_numbers).replace("/", "").split()),
    )
    for level in wiring.split("/"):
        received, reverse = defaultdict(list), {}
        for text in level.replace(",", " ").split():
            (s, t, G), own = _neighbourhood(K, text), next(numbers)
            if not attention:
                F = G @ H[s] @ w.W(int(own))
            elif own == "-":
                e, Z = reverse[s, t]
                F = sm(G, e) @ Z
            else:
                Ws, a_s, *receiver = map(int, own.split(","))
                Zs = H[s] @ w.W(Ws)
                Zt = H[t] @ w.W(receiver[0]) if t in H else None
                e = lrelu(dot(w.a(a_s), Zs)[0] + (dot(w.a(receiver[1]), Zt)[0].T if t in H else 0))
                F, reverse[t, s] = sm(G, e) @ Zs, (e.T, Zt)
            received[t].append(sigma(F))
        H |= {t: sigma(sum(blocks)) for t, blocks in received.items()}
    return {r: H[r] for r in writes}


def hmc(K, h, w, attention=True, sigma=relu):
    wiring = "0u, 1→0, 0→1, 2→1, 1→2 / 0u, 0→1, 1u, 1→2, 2d"
    numbers = "1,3,1,2 3,5,2,4 - 6,9,5,8 - / 4,6,4,1 8,10,7,7 9,12,9,11 11,14,10,13 12,16,12,15"
    return _hoan(K, h, w, sigma, (0, 1, 2), (0, 1, 2), wiring, attention, "1 2 5 6 9 / 3 4 7 8 10", numbers)


def hoan_faces(K, h, w, attention=True, sigma=relu):
    wiring = "0→1, 1d, 2→1, 1→2, 2d / 1→2, 2d"
    numbers = "6,8,5,7 7,10,7,9 1,2,2,3 - 3,5,3,4 / 8,6,4,1 9,12,9,11"
    return _hoan(K, h, w, sigma, (0, 1, 2), (2,), wiring, attention, "1 2 3 5 6 / 4 7", numbers)


def hoan_edges(K, h, w, attention=True, sigma=relu):
    wiring = "0→1, 1u, 2→1, 1→2, 2d / 1u, 2→1"
    numbers = "2,3,1,2 3,5,3,4 5,7,4,6 - 8,12,8,11 / 6,8,6,1 9,10,7,9"
    return _hoan(K, h, w, sigma, (0, 1, 2), (1,), wiring, attention, "1 2 3 5 6 / 4 7", numbers)


def hoan_graph(K, h, w, attention=False, sigma=relu):
    wiring = "0u, 1→0, 2→0, 0→1, 2→1, 0→2, 1→2 / 0→1, 1u, 1→2, 2d / 1u, 1→2, 2d"
    numbers = (
        "1,2,1,1 3,4,2,3 5,6,4,5 - 7,10,6,9 - - / 9,11,8,8 10,13,10,12 13,17,12,16 14,19,14,18 "
        "/ 11,14,11,7 16,20,15,15 17,22,17,21"
    )
    plain = "1 2 3 5 6 11 12 / 4 7 10 13 / 8 9 14"
    return _hoan(K, h, w, sigma, (0, 1, 2), (0, 1, 2), wiring, attention, plain, numbers)


def hoan_mog1(K, h, w, attention=False, sigma=relu):
    wiring, numbers = "0u, 1→0, 0→1 / 0u, 1→2 / 0→3", "4,7,4,6 1,2,2,3 - / 5,8,5,5 3,1 / 6,4"
    return _hoan(K, h, w, sigma, (0, 1), (2, 3), wiring, attention, "3 4 1 / 5 2 / 6", numbers)


def hoan_mog2(K, h, w, attention=False, sigma=relu):
    return _hoan(K, h, w, sigma, (0,), (0, 2), "0u / 0u / 0→2", attention, "1 / 2 / 3", "1,3,1,2 / 2,4,2,1 / 3,5")


def gccn(K, h, w, neighbourhoods="0u, 1>0, 0>1, 1u, 2>1, 1>2", network="gcn", merged=False, sigma=relu):
    def omega(i, A, X):
        name, eye = f"omega_{i}", torch.eye(len(A))
        if network == "sage":
            return w.affine(f"{name}.lin_l")(rn(A) @ X) + X @ w[f"{name}.lin_r.weight"].T
        if network == "gin":
            return w.affine(f"{name}.nn.2")(relu(w.affine(f"{name}.nn.0")((1 + w[f"{name}.eps"]) * X + A @ X)))
        Z = X @ w[f"{name}.lin.weight"].T
        if network == "gat":
            e = dot(w[f"{name}.att_dst"][0], Z).mT + dot(w[f"{name}.att_src"][0], Z)
            return sm(A + eye, lrelu(e))[0] @ Z + w[f"{name}.bias"]
        root = D(A.sum(1) + 1, -0.5)
        return root @ (A + eye) @ root @ Z + w[f"{name}.bias"]

    def places(ranks):
        """For each rank, the matrix that picks its rows from those of all these ranks."""
        return dict(zip(ranks, torch.eye(sum(map(K.n, ranks))).double().split([K.n(r) for r in ranks]), strict=True))

    routes = sorted((_neighbourhood(K, text) for text in neighbourhoods.split(", ")), key=lambda route: route[1])
    if merged:
        S = places(sorted({r for s, t, _ in routes for r in (s, t)}))
        Y = omega(1, pat(sum(S[t].T @ G @ S[s] for s, t, G in routes)), sum(S[r].T @ h[r] for r in S))
        return {t: sigma(S[t] @ Y) for _, t, _ in routes}
    received = defaultdict(list)
    for i, (s, t, G) in enumerate(routes, 1):
        S = places(sorted({s, t}))
        received[t].append(S[t] @ omega(i, S[t].T @ G @ S[s], S[s].T @ h[s]))
    return {t: sigma(sum(parts)) for t, parts in received.items()}
