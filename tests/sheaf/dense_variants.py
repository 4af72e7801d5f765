"""The equations of csnn, bunn and sheafhyper with dense matrices. Nothing here uses the library's operators."""

from itertools import product
from math import factorial, log

import torch
from torch.nn.functional import elu, gelu, layer_norm

from tests.sheaf.dense import inverse_root, restriction_map


def affine(p, name, x):
    return x @ p[f"{name}.weight"].T + p[f"{name}.bias"]


def mixed(p, t, X, d):
    """``(I ⊗ W₁) X W₂``, with the nodes' stalks set one below another."""
    W1, W2 = p.get(f"mixings.{t}.left", torch.eye(d).double()), p[f"mixings.{t}.right"]
    return torch.kron(torch.eye(len(X)), W1) @ X.reshape(-1, len(W2)) @ W2


def adjacency(nodes, edges, weights):
    A = torch.zeros(nodes, nodes).double().index_put(tuple(torch.tensor(edges).T), weights)
    return A + A.T


def walk(A):
    return torch.stack([row / row.sum() if row.any() else row for row in A])


def learner(p, name, options, A, X):
    for k in range(options.get("learner_hops", 0)):
        X = gelu(affine(p, f"{name}.layers.{k}", torch.cat([X, walk(A) @ X], dim=1)))
    return affine(p, f"{name}.mlp.3", affine(p, f"{name}.mlp.0", X).relu())


def csnn(p, t, options, X, edges, weights):
    n, d, A = len(X), options["stalk"], adjacency(len(X), edges, weights)
    inputs = X
    if options.get("layer_norm"):
        inputs = layer_norm(X, X.shape[1:], p[f"norms.{t}.weight"], p[f"norms.{t}.bias"])

    def conformal(name):
        theta = learner(p, f"{name}.{t}", options, A, inputs)
        scales = theta[:, 0].minimum(torch.tensor(log(10), dtype=X.dtype)).exp()
        rotations = [restriction_map(row[1:], options | {"maps": "orthogonal"}) for row in theta]
        return scales, [scale * rotation for scale, rotation in zip(scales, rotations, strict=True)]

    (s, S), (r, T) = conformal("sources"), conformal("targets")
    Z = mixed(p, t, inputs, d).view(n, d, -1)
    for scale in (r, s):
        a, rows = (A.sum(1) * scale**2 + 1) ** -0.5, [torch.zeros_like(Z[0])] * n
        for i, j in A.nonzero().tolist():
            rows[i] = rows[i] + A[i, j] * (a[i] ** 2 * scale[i] ** 2 * Z[i] - a[i] * a[j] * T[i].T @ S[j] @ Z[j])
        Z = torch.stack(rows)
    return ((1 + p["epsilon"][t].tanh()) * X.view_as(Z) - gelu(Z)).view_as(X)


def bunn(p, t, options, X, edges, weights):
    A = adjacency(len(X), edges, weights)
    angles = learner(p, f"learners.{t}", options, A, X)
    cos, sin = angles.cos().diag_embed(), angles.sin().diag_embed()
    turn = torch.cat([torch.cat([cos, -sin], dim=2), torch.cat([sin, cos], dim=2)], dim=1)
    L = A.any(1).double().diag() - walk(A)
    heat = sum((-options["time"] * L).matrix_power(k) / factorial(k) for k in range(options["order"] + 1))
    z = heat @ affine(p, f"linears.{t}", (turn @ X[..., None])[..., 0])
    return X + gelu((turn.mT @ z[..., None])[..., 0])


def sheafhyper(p, t, options, X, hyperedges, weights):
    n, d = len(X), options["stalk"]
    (A, B), c = p[f"learners.{t}.weight"].chunk(2), p[f"learners.{t}.bias"]
    pick = torch.eye(n * d).double().view(n, d, -1)
    L = D = 0
    for members, w in zip(hyperedges, weights, strict=True):
        size = len(members)
        F = {v: restriction_map(A @ X[v] + B @ X[list(members)].mean(0) + c, options) @ pick[v] for v in members}
        for u, v in product(members, repeat=2):
            own = 1 / size if options.get("authors_diagonal") else (size - 1) / size
            L = L + w * F[u].T @ F[v] * (own if u == v else -1 / size)
            D = D + w * F[u].T @ F[v] * (u == v)
    shift = torch.eye(d) * (options["normalize"] == "augmented")
    root = torch.block_diag(*(inverse_root(pick[v] @ D @ pick[v].T + shift) for v in range(n)))
    return elu((torch.eye(n * d) - root @ L @ root) @ mixed(p, t, X, d)).view_as(X)


def network(name, options, p, x, cells, weights):
    layer, X = {"csnn": csnn, "bunn": bunn, "sheafhyper": sheafhyper}[name], elu(affine(p, "encode.1", x))
    for t in range(options["depth"]):
        X = layer(p, t, options, X, cells, weights)
    return affine(p, "decode", X)
