"""Simplicial networks. They need only the boundary matrices, so they also run on cell complexes.

``top`` is the highest rank that a layer reads. ``scale`` divides Laplacians by a bound on their spectrum (ours).
"""

from functools import partial

from cocycle.catalogue.custom import masked_resolvent
from cocycle.catalogue.hodge import across, around, convolution, equivariant, laplacians, linear, powers, ranks
from cocycle.catalogue.survey import AGGREGATIONS, Aggr, entry
from cocycle.scheme import (
    Ad,
    Affine,
    Au,
    B,
    Concat,
    Expression,
    Function,
    I,
    L,
    Ld,
    Linear,
    Lu,
    Matrix,
    Named,
    Orientation,
    Query,
    Route,
    Scheme,
    Softmax,
    Stage,
    Weight,
    cofaces,
    degree,
    faces,
    gat,
    join,
    lower,
    lrelu,
    m,
    pat,
    relu,
    rn,
    sign,
    sn,
    tanh,
    upper,
    x,
    y,
    z,
)
from cocycle.topology import Domain


def mpsn(top: int = 2, signed: bool = False, aggr: Aggr = "sum", sigma: Function | None = None) -> Scheme:
    """Messages from faces, cofaces, and lower and upper neighbours; each is one dense layer (ours).

    Signed, it has no biases, turns every cell to the receiver's orientation, and σ defaults to tanh.
    """
    act, dense = sigma or (tanh if signed else relu), Linear if signed else Affine
    sender, bridge = (y.oriented, z.oriented) if signed else (y, z)

    def stage(r: int) -> Stage:
        pairs = [Route(P, act(dense(x, sender)), AGGREGATIONS[aggr]()) for P in around(r, top, faces, cofaces)]
        triples = [Route(P, act(dense(x, sender, bridge)), AGGREGATIONS[aggr]()) for P in around(r, top, lower, upper)]
        return Stage(*pairs, *triples, between=Concat(), update=act(dense(x, m)))

    return Scheme(*map(stage, ranks(top)), orientation=Orientation.EQUIVARIANT if signed else Orientation.INVARIANT)


def mpsn_linear(scale: bool = True, sigma: Function = tanh) -> Scheme:
    """The linear case of mpsn, on edges."""
    return equivariant(convolution(sigma, B(1).T, L(1, scale), B(2)))


def scconv(sigma: Function = tanh) -> Scheme:
    """The authors' normalised operators, less constant factors."""
    D1, D2, D5 = (D.called("D") for D in (2 * degree(B(1)), degree(B(2)).at_least(1), degree(B(2)) + I(1)))
    Gu = I(1) - 1 / 3 * Lu(1) @ (D2 + I(1)) ** -1
    Gd = (D2 + I(1)) @ (D2**-1 + I(1) - B(1).T @ D1**-1 @ B(1))
    G = Named(lambda p: p.abbreviate("G", "G", lambda: (Gu + Gd).show(p)), Gu + Gd)
    return equivariant(
        convolution(sigma, rn(Au(0) + I(0)), D1**-1 @ B(1)),
        convolution(sigma, D2 @ B(1).T @ D1**-1, G, 1 / 3 * B(2)),
        convolution(sigma, B(2).T @ D5**-1, 2 * I(2) + B(2).T @ D5**-1 @ B(2)),
    )


def bscnet(rank: int = 1, scale: bool = True, sigma: Function = tanh, G: Matrix | None = None) -> Scheme:
    """Two ranks, coupled by G: by default their boundary matrix (ours), where the authors learn a dense one."""
    G = G or B(rank + 1)
    return equivariant(convolution(sigma, L(rank, scale), G), convolution(sigma, L(rank + 1, scale), G.T))


def snn(top: int = 2, order: int = 2, scale: bool = True, sigma: Function = tanh) -> Scheme:
    """A polynomial in the Hodge Laplacian, on each rank alone."""
    return equivariant(*(convolution(sigma, *powers(L(r, scale), order), own=True) for r in ranks(top)))


def san(
    order: int = 2,
    harmonic: int = 5,
    signed: bool = False,
    scale: bool = True,
    sigma: Function | None = None,
    score: Function = lrelu,
) -> Scheme:
    """Powers of lower and upper attention, and a term that nears the harmonic projection.

    Signed (ours), it scores on sizes and keeps the Laplacians' signs, and σ defaults to tanh.
    """

    def side(laplacian: Matrix) -> list[Route]:
        W = [Weight() for _ in range(order)]
        Z = [join(*(w(cell) for w in W)) for cell in (x, y)]
        own, other = (Query()(abs(values) if signed else values) for values in Z)
        T: Matrix = Softmax(pat(laplacian), score(own + other))
        return [
            Route(power, w(y)) for power, w in zip(powers(T * sign(laplacian) if signed else T, order), W, strict=True)
        ]

    projection = (I(1) - (L(1, scale) if scale else 0.1 * L(1))) ** harmonic
    stage = Stage(*side(Ld(1)), *side(Lu(1)), *linear(projection), update=(sigma or (tanh if signed else relu))(m))
    return Scheme(stage, orientation=Orientation.EQUIVARIANT if signed else Orientation.NONE)


def sat(rank: int = 1, heads: int = 1, sigma: Function = tanh) -> Scheme:
    """Attention over lower and upper neighbours, with an even score and the neighbours' relative signs."""

    def side(A: Matrix, laplacian: Matrix) -> Route:
        W = Weight()
        return Route(gat(A + I(rank), abs(W(x)), abs(W(y)), heads) * (A * sign(laplacian) + I(rank)), W(y))

    sides = map(side, around(rank, rank + 1, Ad, Au), around(rank, rank + 1, Ld, Lu))
    return equivariant(Stage(*sides, update=sigma(m)))


def _two_hops(sigma: Function, back: Matrix, out: Matrix, start: Expression = y) -> Route:
    """``back σ(out H W) W``."""
    return Route(back, Linear(y[Stage(Route(out, Linear(start)), update=sigma(m))]))


def hsn_link(sigma: Function = relu) -> Scheme:
    """A high skip network on nodes. Incidences are unsigned (ours), so that orientations play no part."""
    return Scheme(Stage(_two_hops(sigma, Au(0), Au(0)), _two_hops(sigma, cofaces(0), faces(1))))


def hsn_node(rounds: int = 1, sigma: Function = relu) -> Scheme:
    """A high skip network whose longest branch takes two steps among the edges in each round (ours)."""
    E = F = Stage(*linear(faces(1)))
    for _ in range(rounds):
        F = Stage(_two_hops(sigma, Au(1), Au(1), y[F]), update=sigma(m))
    down = Au(0) @ cofaces(0)
    return Scheme(Stage(_two_hops(sigma, Au(0), Au(0)), Route(down, Linear(y[F])), Route(down, Linear(y[E]))))


def hsn_embed(sigma: Function = relu) -> Scheme:
    """A high skip network on edges, through nodes, upper neighbours (normalised, ours) and triangles."""
    G = sn(Au(1) + I(1))
    return Scheme(
        Stage(_two_hops(sigma, faces(1), cofaces(0)), _two_hops(sigma, G, G), _two_hops(sigma, cofaces(1), faces(2)))
    )


def _attended(sigma: Function, heads: int, *neighbourhoods: Matrix) -> Stage:
    def route(P: Matrix) -> Route:
        Z = Linear(y)
        return Route(gat(P, Linear(x), Z, heads), Z)

    return Stage(*map(route, neighbourhoods), update=sigma(Linear(x) + m))


def sca_amps(top: int = 2, sigma: Function = relu) -> Scheme:
    """The encoder of a simplicial autoencoder, by adjacency. The message functions are ours."""

    def stage(r: int) -> Stage:
        return Stage(
            Route(upper(r), sigma(Affine(x, y, z))), Route(cofaces(r), sigma(Affine(x, y))), update=sigma(Linear(x) + m)
        )

    return Scheme(*map(stage, ranks(top)[:-1]))


def sca_cmps(top: int = 2, heads: int = 1, sigma: Function = relu) -> Scheme:
    """The encoder of a simplicial autoencoder, by coadjacency. The attention is ours."""
    return Scheme(*(_attended(sigma, heads, Ad(r), faces(r)) for r in ranks(top)[1:]))


def sca_hcmps(top: int = 2, heads: int = 1, sigma: Function = relu) -> Scheme:
    """The encoder of a simplicial autoencoder, by faces and cofaces. The attention is ours."""
    return Scheme(*(_attended(sigma, heads, *around(r, top, faces, cofaces)) for r in ranks(top)))


def dist2cycle(max_edges: int = 15_000, sigma: Function = tanh) -> Scheme:
    """G is the inverse of I + L_1, kept on the pattern of I + L_1.

    The authors' bias is left out, to stay equivariant.
    """
    return equivariant(convolution(sigma, masked_resolvent(max_edges)))


def sgat(top: int = 2, heads: int = 1, sigma: Function = relu) -> Scheme:
    """Attention over upper neighbours that also scores the shared coface.

    Each cell also has a self-loop, with no coface (ours).
    """

    def stage(r: int) -> Stage:
        Z, a = Weight(), [Query(heads) for _ in range(3)]
        score = lrelu(a[0](Z(x)) + a[1](Z(y)) + a[2](Linear(z)))
        return Stage(Route(Softmax(upper(r, itself=True), score), Z(y)), update=sigma(m))

    return Scheme(*map(stage, ranks(top)[:-1]))


def scone(scale: bool = True, sigma: Function = tanh) -> Scheme:
    """Edge flows, filtered by the lower and upper Laplacians."""
    return equivariant(convolution(sigma, Ld(1, scale), Lu(1, scale), own=True))


def scnn(
    rank: int = 1, lower_order: int = 2, upper_order: int = 2, scale: bool = True, sigma: Function = tanh
) -> Scheme:
    """Separate polynomials in the lower and upper Laplacians."""
    below = powers(Ld(rank, scale), lower_order) if rank else []
    return equivariant(convolution(sigma, *below, *powers(Lu(rank, scale), upper_order), own=True))


def sccnn(top: int = 2, order: int = 2, scale: bool = True, sigma: Function = tanh) -> Scheme:
    """As scnn on every rank, with the same polynomials also filtering what comes from the ranks beside it."""

    def stage(r: int) -> Stage:
        matrices: list[Matrix] = []
        for incidence, laplacian in zip(across(r, top), laplacians(r, top, scale), strict=True):
            filters = powers(laplacian, order)
            matrices += [incidence, *(power @ incidence for power in filters), *filters]
        return convolution(sigma, *matrices, own=True)

    return equivariant(*map(stage, ranks(top)))


def scn(top: int = 2, norm: bool = True, sigma: Function = tanh) -> Scheme:
    """A convolution on each rank alone. The normalisation is ours."""
    shifted = [2 * I(r) + L(r) for r in ranks(top)]
    return equivariant(*(convolution(sigma, sn(matrix) if norm else matrix) for matrix in shifted))


def sccn(top: int = 2, scale: bool = True, sigma: Function = tanh) -> Scheme:
    """Each rank receives messages through its Hodge Laplacian, and from the ranks beside it."""
    return equivariant(*(convolution(sigma, L(r, scale), *across(r, top)) for r in ranks(top)))


_entry = partial(entry, Domain.SIMPLICIAL)

ENTRIES = (
    _entry(mpsn, "Bodnar et al., 2021", layer_norm=True),
    _entry(mpsn_linear, "Bodnar et al., 2021"),
    _entry(scconv, "Bunch et al., 2020"),
    _entry(bscnet, "Chen et al., 2022"),
    _entry(snn, "Ebli et al., 2020"),
    _entry(san, "Giusti et al., 2022", signed=True),
    _entry(sat, "Goh et al., 2022"),
    _entry(hsn_link, "Hajij et al., 2022", activate=True, layer_norm=True),
    _entry(hsn_node, "Hajij et al., 2022", activate=True, layer_norm=True),
    _entry(hsn_embed, "Hajij et al., 2022", activate=True, layer_norm=True),
    _entry(sca_amps, "Hajij et al., 2022", layer_norm=True),
    _entry(sca_cmps, "Hajij et al., 2022"),
    _entry(sca_hcmps, "Hajij et al., 2022"),
    _entry(dist2cycle, "Keros et al., 2022"),
    _entry(sgat, "Lee et al., 2022"),
    _entry(scone, "Roddenberry et al., 2021"),
    _entry(scnn, "Yang (Maosheng) et al., 2022"),
    _entry(sccnn, "Yang (Maosheng) and Isufi, 2023"),
    _entry(scn, "Yang (Ruochen) et al., 2022"),
    _entry(sccn, "Yang (Ruochen) et al., 2022"),
)
