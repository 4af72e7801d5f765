"""The notation of the equations, as dense float64 matrices. Nothing here comes from the library."""

from collections import Counter
from itertools import pairwise

import torch
from torch.nn.functional import leaky_relu


class Dense:
    """The matrices of one complex, made from its lists of cells."""

    def __init__(self, K):
        self.R, self.cells = K.rank, {r: K.cells(r) for r in range(K.rank + 1)}
        self.polygons = K.domain == "cell"
        self.signed = K.domain in ("graph", "simplicial", "cell")
        self.weights = K.weights.get(1, torch.ones(self.n(1))).double()
        self.types = {r: K.types.get(r, torch.zeros(self.n(r), dtype=torch.long)) for r in (0, 1)}

    def n(self, r):
        return len(self.cells.get(r, ()))

    def I(self, r):  # noqa: E743
        return torch.eye(self.n(r)).double()

    def B(self, r):
        B = torch.zeros(self.n(r - 1), self.n(r)).double()
        for j, cell in enumerate(self.cells.get(r, ()) if r else ()):
            if r == 2 and self.polygons:
                faces = [((min(u, v), max(u, v)), 1 if u < v else -1) for u, v in pairwise((*cell, cell[0]))]
            else:
                faces = [(cell[:i] + cell[i + 1 :], (-1) ** i) for i in range(r + 1)]
            for face, sign in faces:
                B[self.cells[r - 1].index(face), j] = sign
        return B

    def C(self, r, s):
        inside = [set(a) <= set(b) for a in self.cells.get(r, ()) for b in self.cells.get(s, ())]
        return torch.tensor(inside).double().reshape(self.n(r), self.n(s))

    def U(self, r):
        return self.B(r).abs() if self.signed else self.C(r - 1, r)

    def Ld(self, r, scale=False):
        return self.B(r).T @ self.B(r) / (self.bound(r) if scale else 1)

    def Lu(self, r, scale=False):
        return self.B(r + 1) @ self.B(r + 1).T / (self.bound(r) if scale else 1)

    def L(self, r, scale=False):
        return self.Ld(r, scale) + self.Lu(r, scale)

    def bound(self, r):
        sums = (self.U(r).T @ self.U(r) + self.U(r + 1) @ self.U(r + 1).T).sum(1)
        return max(sums.tolist(), default=0) or 1

    def Ad(self, r):
        return sharing(self.U(r).T)

    def Au(self, r):
        return sharing(self.U(r + 1))


class Weights:
    """A layer's parameters by their printed numbers. Without a number, the one after the last of its kind."""

    def __init__(self, values, training=False):
        self.values, self.training, self.last, self.used = values, training, Counter(), set()

    def __getitem__(self, name):
        self.used.add(name)
        return self.values[name]

    def _name(self, kind, i):
        self.last[kind] = i or self.last[kind] + 1
        return f"{kind}_{self.last[kind]}"

    def of(self, kind, i=None):
        return self[f"{self._name(kind, i)}.weight"]

    def W(self, i=None):
        return self.of("W", i).T

    def a(self, i=None):
        return self.of("a", i)

    def b(self, i=None):
        return self.of("b", i)

    def affine(self, name):
        return lambda *X: join(*X) @ self[f"{name}.weight"].T + self[f"{name}.bias"]

    def Lin(self, i=None):
        return self.affine(self._name("Lin", i))

    def MLP(self, i=None):
        name = self._name("MLP", i)
        return lambda *X: self.affine(f"{name}_out")(self.affine(f"{name}_in")(*X).relu())

    def _normalize(self, name, X, axis, floor=1e-5):
        if axis is None:
            mean, variance = self.values[f"{name}.running_mean"], self.values[f"{name}.running_var"]
        else:
            mean = X.mean(axis, keepdim=True)
            variance = (X - mean).square().mean(axis, keepdim=True)
        return (X - mean) / (variance + floor).sqrt() * self[f"{name}.weight"] + self[f"{name}.bias"]

    def LN(self, i=None):
        name = self._name("LN", i)
        return lambda X: self._normalize(name, X, 1)

    def BN(self, i=None, floor=1e-5):
        name = self._name("BN", i)
        return lambda X: self._normalize(name, X, 0 if self.training and len(X) > 1 else None, floor)


def join(*X):
    return torch.cat(X, dim=1)


def lrelu(X):
    return leaky_relu(X, 0.2)


def power(v, p):
    """Entrywise, with 0 for every power of 0."""
    return torch.where(v == 0, 0, torch.where(v == 0, 1, v) ** p)


def D(v, p=1):
    return power(v, p).diag()


def pat(M):
    return (M != 0).double()


def sharing(M):
    """Which distinct rows of M have a column in common."""
    return pat(M @ M.T).fill_diagonal_(0)


def rn(M):
    return D(M.abs().sum(1), -1) @ M


def sn(M):
    return D(M.abs().sum(1), -0.5) @ M @ D(M.abs().sum(0), -0.5)


def sm(P, e):
    """One matrix per head, from scores that broadcast to heads × rows × columns."""
    return torch.where(P != 0, e, -1e300).softmax(-1) * pat(P)


def dot(a, X, heads=1):
    """Each head's score of each row of X, as heads × 1 × rows."""
    return torch.stack([part.sum(1) for part in (X * a).chunk(heads, dim=1)])[:, None]


def gat(P, Q, K, a, a_prime, heads=1):
    return sm(P, lrelu(dot(a, Q, heads).mT + dot(a_prime, K, heads)))


def mix(T, X):
    """Each head's matrix times its share of the columns."""
    return join(*(head @ part for head, part in zip(T, X.chunk(len(T), dim=1), strict=True)))


def reduce(P, X, aggr):
    if aggr != "max":
        return {"sum": P, "mean": rn(P)}[aggr] @ X
    return (
        torch.stack([X[row != 0].amax(0) if row.any() else X.new_zeros(X.shape[1]) for row in P]) if len(P) else P @ X
    )


def pairs(M):
    """For the entries of M: the matrix that sums them by row, their rows, their columns and their values."""
    x, y = M.nonzero().T
    return torch.eye(len(M)).double()[:, x], x, y, M[x, y, None]


def triples(M, itself=False):
    """As `pairs`, for rows x ≠ y of M and each column z that they share. A row with itself has z = -1."""
    found = [(x, y, z) for x, z in M.nonzero().tolist() for y in range(len(M)) if y != x and M[y, z]]
    x, y, z = torch.tensor(found + [(x, x, -1) for x in range(len(M)) if itself]).long().reshape(-1, 3).T
    return torch.eye(len(M)).double()[:, x], x, y, z
