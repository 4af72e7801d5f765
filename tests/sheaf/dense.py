"""The sheaf equations with dense matrices and Python loops. Nothing here uses the library's operators."""

import torch
from numpy.polynomial.chebyshev import cheb2poly
from torch.nn.functional import elu


def laplacian(nodes, edges, restriction, weights, signatures, normalize):
    """δᵀ W δ, where ``restriction(v, u)`` is the d × d map at v's end of the edge {u, v}."""
    d = len(restriction(*edges[0]))
    pick = torch.eye(nodes * d, dtype=torch.float64).view(nodes, d, -1)
    L = 0
    for (u, v), w, s in zip(edges, weights, signatures, strict=True):
        delta = restriction(v, u) @ pick[v] - s.sign()[:, None] * restriction(u, v) @ pick[u]
        L = L + delta.T @ torch.diag(w * s.abs()) @ delta
    if normalize == "none":
        return L
    shift = torch.eye(d) * (normalize == "augmented")
    root = torch.block_diag(*(inverse_root(pick[v] @ L @ pick[v].T + shift) for v in range(nodes)))
    return root @ L @ root


def inverse_root(matrix):
    """The Denman–Beavers iteration, which autograd follows through repeated eigenvalues."""
    if not matrix.any():
        return matrix
    Y, Z = matrix, torch.eye(len(matrix), dtype=matrix.dtype)
    for _ in range(30):
        Y, Z = (Y + Z.inverse()) / 2, (Z + Y.inverse()) / 2
    return Z


def restriction_map(theta, options):
    d = options["stalk"]
    if options["maps"] == "diagonal":
        return theta.tanh().diag()
    if options["maps"] == "general":
        return theta.tanh().view(d, d)
    S = torch.zeros(d, d, dtype=theta.dtype).index_put(tuple(torch.tril_indices(d, d, -1)), theta)
    S, identity = S - S.T, torch.eye(d)
    return S.matrix_exp() if options.get("rotation") == "exp" else (identity - S / 2).inverse() @ (identity + S / 2)


def learned_laplacian(p, prefix, options, X, edges, weights, y):
    def pair(name, v, u):
        A, B = p[f"{prefix}.{name}.weight"].chunk(2)
        return A @ X[v] + B @ X[u]

    def restriction(v, u):
        low, high = [torch.ones(1, 1)] * options.get("low_pass", 0), [torch.ones(1, 1) * (1 if v < u else -1)]
        return torch.block_diag(
            restriction_map(pair("theta", v, u), options), *low, *high * options.get("high_pass", 0)
        )

    if options.get("learn_weights"):
        weights = [
            w * pair("gate", u, v).sigmoid() * pair("gate", v, u).sigmoid()
            for w, (u, v) in zip(weights, edges, strict=True)
        ]
    signatures = torch.ones(len(edges), len(restriction(*edges[0])), dtype=X.dtype)
    if y is not None:
        signatures[:, : options["stalk"]] = (
            y @ p[f"{prefix}.signature.weight"].T + p[f"{prefix}.signature.bias"]
        ).tanh()
    return laplacian(len(X), edges, restriction, weights, signatures, options["normalize"])


def polynomial(L, eta, alpha):
    """Each Chebyshev polynomial is summed from NumPy's coefficients, and not by the recurrence."""
    identity, total = torch.eye(len(L), dtype=L.dtype), 0
    for k, weight in enumerate(eta.softmax(0)):
        coefficients = cheb2poly([0] * k + [1]).tolist()
        total = total + weight * sum(c * (L - identity).matrix_power(i) for i, c in enumerate(coefficients))
    return total + alpha * (identity - L / 2)


def network(name, options, p, x, edges, weights, y):
    X = elu(x @ p["encode.1.weight"].T + p["encode.1.bias"])
    if options.get("second_linear"):
        X = X @ p["encode.4.weight"].T + p["encode.4.bias"]
    before = X
    for t in range(options["depth"]):
        if t == 0 or not options.get("fixed_sheaf"):
            L = learned_laplacian(p, f"learners.{t}", options, X, edges, weights, y)
        W1, W2 = p[f"mixings.{t}.left"], p[f"mixings.{t}.right"]
        P = polynomial(L, p[f"steppers.{t}.eta"], p[f"steppers.{t}.alpha"]) if name == "polynsd" else L
        force = elu(P @ torch.kron(torch.eye(len(x)), W1) @ X.view(-1, len(W2)) @ W2).view_as(X)
        if name in ("nsd", "polynsd"):
            X = (1 + p[f"steppers.{t}.epsilon"].tanh()).repeat_interleave(len(W2)) * X - force
        else:
            X, before = 2 * X - before - options["step"] ** 2 * force, X
    return X @ p["decode.weight"].T + p["decode.bias"]
