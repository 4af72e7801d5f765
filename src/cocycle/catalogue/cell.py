"""Networks on cell complexes."""

from functools import partial

from cocycle import scheme
from cocycle.catalogue.custom import TopFraction
from cocycle.catalogue.hodge import across, around, convolution, equivariant, laplacians, linear, powers, ranks
from cocycle.catalogue.survey import entry
from cocycle.errors import require
from cocycle.scheme import (
    Ad,
    Affine,
    Au,
    BatchNorm,
    Expression,
    Function,
    I,
    L,
    Linear,
    Lu,
    Matrix,
    Query,
    Route,
    Scalar,
    Scheme,
    Softmax,
    Stage,
    Weight,
    cofaces,
    faces,
    join,
    lrelu,
    m,
    relu,
    sn,
    tanh,
    unsigned_Ld,
    upper,
    x,
    y,
    z,
)
from cocycle.topology import Domain


def cwn(
    top: int = 2, learn_epsilon: bool = False, variance_floor: float = 1e-5, lower: bool = False, sigma: Function = relu
) -> Scheme:
    """The authors' instance, CIN: a cell receives messages from its boundary and its upper neighbours.

    Batch norms add ``variance_floor`` to the variance. The whole model raises it (ours): where all cells look
    alike, as on regular graphs, a chain of batch norms otherwise magnifies rounding errors into noise.
    With ``lower`` it also receives messages from its lower neighbours, as in CIN++ (Giusti et al., 2023).
    """

    def f(*parts: Expression) -> Expression:
        return sigma(BatchNorm(variance_floor)(Affine(*parts)))

    def branch(rank: int, *routes: Route) -> Expression:
        own = (1 + Scalar()) * x if learn_epsilon else x
        return x[Stage(*routes, rank=rank, update=f(f(own + m if routes else own)))]

    def stage(r: int) -> Stage:
        U = branch(r, *([Route(upper(r), sigma(Affine(y, z)))] if r < top else []))
        V = branch(r, *([Route(faces(r), y)] if r > 0 else []))
        below = [branch(r, Route(scheme.lower(r), sigma(Affine(y, z))))] if lower and r > 0 else []
        return Stage(rank=r, update=f(U, V, *below))

    return Scheme(*map(stage, ranks(top)))


def can(heads: int = 1, from_nodes: bool = False, keep: float = 1.0, sigma: Function = relu, layer: int = 1) -> Scheme:
    """Attention among edges, over lower and upper neighbours.

    ``from_nodes`` joins each edge's features with a sum over its ends before the first layer (ours).
    With ``keep`` below 1, each layer pools: edges outside that share of each complex become 0 and stop sending.
    """
    require(0 < keep <= 1, "keep", keep, "above 0 and at most 1")
    own: Expression = x
    other: Expression = y
    if from_nodes and layer == 1:
        lifted = Stage(*linear(faces(1)), update=join(x, sigma(m)))
        own, other = x[lifted], y[lifted]

    def side(A: Matrix) -> Route:
        W = Weight()
        score = lrelu(Query(heads)(W(own)) + Query(heads)(W(other)))
        return Route(Softmax(A + I(1), score + 1e30 * (y.memory("kept") - 1) if keep < 1 else score), W(other))

    H = Stage(side(Ad(1)), side(Au(1)), update=sigma((1 + 1e-6) * Linear(own) + m))
    if keep == 1:
        return Scheme(H)
    gate = tanh(Query()(x[H]))
    kept = Stage(rank=1, update=TopFraction(gate, x.memory("kept"), keep), memory="kept")
    return Scheme(kept, Stage(rank=1, update=x[kept] * gate * x[H]))


def ccxn_amps(top: int = 2, sigma: Function = relu) -> Scheme:
    """Message passing between upper neighbours, below the top rank. The linear maps and normalisation are ours."""
    return Scheme(*(convolution(sigma, sn(Au(r)), own=True) for r in ranks(top)[:-1]))


def ccxn_cmps(top: int = 2, sigma: Function = relu) -> Scheme:
    """Message passing between lower neighbours, on every rank from 1. The linear maps and normalisation are ours."""
    return Scheme(*(convolution(sigma, sn(Ad(r)), own=True) for r in ranks(top)[1:]))


def ccxn_hcmps(top: int = 2, sigma: Function = relu) -> Scheme:
    """Every cell receives messages from its faces and cofaces. The linear maps are ours."""
    return Scheme(*(convolution(sigma, *around(r, top, faces, cofaces), own=True) for r in ranks(top)))


def cellcnn_poly(rank: int = 1, order: int = 2, scale: bool = True, sigma: Function = tanh) -> Scheme:
    """One W, and a polynomial in the Hodge Laplacian with learned coefficients."""
    routes = [Route(power, y) for power in powers(L(rank, scale), order)]
    filtered = Scalar(1, "w") * x
    for k in range(order):
        filtered = filtered + Scalar((-0.5) ** (k + 1), "w") * m[k]
    return equivariant(Stage(*routes, update=sigma(Linear(filtered))))


def cellcnn_updown(scale: bool = True, sigma: Function = tanh) -> Scheme:
    """Edge flows, filtered by the lower and upper Laplacians: scone on cells."""
    return equivariant(convolution(sigma, *laplacians(1, 2, scale), own=True))


def cellcnn_cross(top: int = 2, scale: bool = True, sigma: Function = tanh) -> Scheme:
    """As cellcnn_updown on every rank, coupled to the ranks beside it by the boundary matrices (ours)."""
    return equivariant(*(convolution(sigma, *laplacians(r, top, scale), *across(r, top), own=True) for r in ranks(top)))


def cccn(sigma: Function = relu) -> Scheme:
    """A convolution on edges, with the Laplacians' magnitudes."""
    return Scheme(Stage(*linear(sn(unsigned_Ld(1)), sn(abs(Lu(1)))), update=sigma(Affine(x) + m)))


_entry = partial(entry, Domain.CELL)

ENTRIES = (
    _entry(cwn, "Bodnar et al., 2021", variance_floor=1.0),
    _entry(can, "Giusti et al., 2022"),
    _entry(ccxn_amps, "Hajij et al., 2020"),
    _entry(ccxn_cmps, "Hajij et al., 2020"),
    _entry(ccxn_hcmps, "Hajij et al., 2020", layer_norm=True),
    _entry(cellcnn_poly, "Roddenberry et al., 2022"),
    _entry(cellcnn_updown, "Roddenberry et al., 2022"),
    _entry(cellcnn_cross, "Roddenberry et al., 2022"),
    _entry(cccn, "Telyatnikov et al., 2025"),
)
