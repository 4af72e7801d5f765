"""The calls on which every kernel is held to its definition."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import torch

from cocycle import batch, graph, ops
from cocycle.ops import propagation


def awkward_arcs(nodes=150):
    """A hub, leaves, and isolated nodes placed last."""
    pairs = np.random.default_rng(0).integers(nodes - 3, size=(nodes, 2))
    spokes = [(0, leaf) for leaf in range(1, nodes // 2)]
    edges = np.unique(np.sort(np.concatenate([pairs, spokes]), axis=1), axis=0)
    return ops.Arcs(edges[edges[:, 0] != edges[:, 1]], nodes)


def rectangle():
    rng = np.random.default_rng(1)
    return ops.Pattern.from_pairs(rng.integers(7, size=30), rng.integers(11, size=30), (9, 13))


def directed():
    """No symmetry, a hub, and empty rows."""
    arcs = awkward_arcs()
    kept = (arcs.rows + 2 * arcs.columns) % 3 > 0
    return ops.Pattern.from_pairs(arcs.rows[kept], arcs.columns[kept], arcs.shape)


def giant_hubs():
    """A row and a column so long that even their pieces are cut into pieces."""
    rows, columns = np.r_[np.ones(1100, int), 3:1103], np.r_[:1100, np.full(1100, 2)]
    return ops.Pattern.from_pairs(rows, columns, (1103, 1103))


PATTERNS = {
    "hub": awkward_arcs,
    "small": partial(awkward_arcs, 12),
    "rectangle": rectangle,
    "directed": directed,
    "giant hubs": giant_hubs,
    "no entries": lambda: ops.Arcs(np.empty((0, 2), int), 3),
    "no rows": lambda: ops.Arcs(np.empty((0, 2), int), 0),
}
EMPTY = "no entries", "no rows"
SINGLE, DOUBLE = (torch.float32,), (torch.float64,)


class Case(NamedTuple):
    """``make()`` gives a function and its inputs, on the CPU in float64.

    Attributes
    ----------
    without
        The back ends that it would only slow down. numba compiles anew for each size of block and each absent tensor.
    dtypes
        Those that it runs in without a GPU. On a GPU it runs in both.
    """

    kernel: str
    make: Callable
    without: str
    dtypes: tuple


CASES: dict[str, Case] = {}


def case(*variants, kernel=None, without="", dtypes=DOUBLE):
    """Add a case for each variant: the name of a pattern, or None, and then the other arguments."""

    def add(make):
        def made(pattern, *arguments):
            return make(*arguments) if pattern is None else make(PATTERNS[pattern](), *arguments)

        for variant in variants:
            label = "-".join(str(part).replace(" ", "") for part in (make.__name__, *variant) if part is not None)
            CASES[label] = Case(kernel or make.__name__, partial(made, *variant), without, dtypes)
        return make

    return add


def random(*shape, dtype=torch.float64):
    return torch.randn(shape, dtype=dtype, requires_grad=True)


def positive(*shape):
    return (0.1 + 0.9 * torch.rand(shape, dtype=torch.float64)).requires_grad_()


@case(("hub", (), 1), ("hub", (3,), 5), ("hub", (3, 3), 3), ("small", (3, 3), 22), ("small", (2, 2), 64))
@case(("rectangle", (), 71), ("giant hubs", (), 1), *((empty, (3, 3), 2) for empty in EMPTY))
@case(("rectangle", (), 5, False))
@case(("small", (5, 5), 3), ("small", (16, 16), 1), without="numba")
@case(*(("hub", block, f) for block in [(), (3,), (2, 2), (3, 3)] for f in (22, 32, 71)), without="interpreted")
def product(pattern, block, channels, learned=True):
    (rows, columns), d = pattern.shape, block[0] if block else 1
    values, diagonal = random(pattern.entries, *block).requires_grad_(learned), [random(rows, *block)]
    return partial(ops.product, pattern), values, random(columns, d * channels), *diagonal * (rows == columns)


@case(("rectangle", 1), ("rectangle", 40), ("directed", 3), *((empty, 2) for empty in EMPTY))
def pair_sum(pattern, width):
    return partial(ops.pair_sum, pattern), *(random(count, width) for count in pattern.shape)


@case(("rectangle", 1, 70), ("rectangle", 3, 5), ("directed", 1, 3), *((empty, 1, 2) for empty in EMPTY))
def pair_dot(pattern, heads, channels):
    return partial(ops.pair_dot, pattern), *(random(count, heads, channels) for count in pattern.shape)


@case(("rectangle", 1, 300), ("rectangle", 3, 300), ("directed", 3, 1), *((empty, 2, 1) for empty in EMPTY))
def softmax(pattern, heads, spread):
    return partial(ops.softmax, pattern), spread * random(pattern.entries, heads)


@case(("rectangle", 5, 3), ("giant hubs", 1, 900), *((empty, 2, 3) for empty in EMPTY))
def maximum(pattern, width, levels):
    """There are ties, and rows with only negative numbers."""
    values = torch.randint(1 - levels, 1, (pattern.entries, width)).double().requires_grad_()
    return partial(ops.maximum, pattern), values


@case(("rectangle", 70, False), ("rectangle", 70, True), ("directed", 3, True), ("no entries", 2, False))
def relu_sum(pattern, channels, bridged):
    bridges = ops.Pattern(pattern.indptr, np.arange(pattern.entries) % 4, 5) if bridged else None

    def function(weights, own, sent, *rest):
        return ops.relu_sum(pattern, weights, own, sent, bridges, *rest)

    counts = *pattern.shape, *[5] * bridged
    return function, random(pattern.entries).detach(), *(random(count, channels) for count in counts)


@case(*(("hub", block, coupled) for block in [(3,), (3, 3)] for coupled in (False, True)), ("small", (2, 2), False))
@case(*((empty, (3, 3), False) for empty in EMPTY))
@case(("small", (1,), True), ("small", (5, 5), True), without="numba")
def laplacian(arcs, block, coupled):
    coupling = [random(arcs.entries, block[0])] * coupled
    return partial(ops.laplacian_blocks, arcs), random(arcs.entries, *block), *coupling


@case(("hub", (3,), 1, False), ("small", (3,), 0, True), ("small", (3, 3), 0, True), ("small", (2, 2), 1, False))
@case(*((empty, (3, 3), 0, False) for empty in EMPTY))
@case(("hub", (3, 3), 1, False), ("hub", (3, 3), 1, True), without="interpreted")
@case(("small", (1,), 0, True), ("small", (5, 5), 1, True), without="numba")
@case(("small", (16, 16), 1, False), without="numba interpreted")
def whiten(arcs, block, shift, weighted):
    weights = [positive(arcs.entries, block[0])] * weighted
    return partial(ops.whiten, arcs, shift=shift), random(arcs.entries, *block), *weights


@case((None, "null directions"), (None, "equal diagonal"), kernel="whiten")
def whiten_with(kind):
    blocks = (
        [[[3.0, 3], [4, 4]], [[0, 0], [0, 0]]] if kind == "null directions" else [[[2.0, 1], [1, 2]], [[2, 0], [0, 2]]]
    )
    return partial(ops.whiten, ops.Pattern([0, 1, 2], [0, 1], 2)), torch.tensor(blocks).double().requires_grad_()


@case((None, "gain"), (None, "before"), dtypes=SINGLE + DOUBLE)
def elu_step(extra):
    def function(drive, x, given):
        return ops.elu_step(drive, 0.3, x, **{extra: given})

    return function, 9 * random(37, 3, 22), random(37, 3, 22), random(3) if extra == "gain" else random(37, 3, 22)


FRAMES = (1, 2), (5, 5), (3, 37), (18, 64)


@case((None, 9, 1, 2), (None, 20, 5, 5), (None, 5, 3, 37), (None, 0, 2, 3), (None, 4, 3, 7, "dependent"))
@case(*((None, 150, r, d) for r, d in [*FRAMES, (16, 128)]), without="interpreted")
def orthonormalize(n, r, d, dependent=False):
    x = random(n, r, d).detach()
    if dependent:
        x[0], x[1, 2], x[2, 0] = 0, x[1, 0] - x[1, 1], 1e-6 * x[2, 0]
    return ops.orthonormalize, x.requires_grad_()


@case(("small", 3, 13), ("no entries", 2, 3))
@case(*(("hub", r, d) for r, d in FRAMES), without="interpreted")
def blend(pattern, r, d):
    return partial(ops.blend, pattern, share=0.3, temperature=2), random(pattern.shape[0], r, d) / d**0.5


@case(*(("hub", r, d) for r, d in FRAMES), ("no entries", 2, 3), without="interpreted triton")
@case(("hub", 16, 128), without="interpreted triton", dtypes=SINGLE)
def flatten(pattern, r, d):
    return partial(ops.flatten, pattern, share=0.3, temperature=2), random(pattern.shape[0], r, d) / d**0.5


@case(("small", 3, 13, True), ("small", 1, 2, False), ("no entries", 2, 3, True))
@case(*(("directed", r, d, learned) for r, d in FRAMES for learned in (False, True)), without="interpreted")
def head_residuals(pattern, heads, d, learned):
    inputs = random(pattern.entries, heads), random(pattern.shape[0], d), random(heads, d, d).requires_grad_(learned)
    return partial(ops.head_residuals, pattern), *inputs, *[random(heads, d)] * learned


@case(*((None, r, d) for r, d in FRAMES))
def project(r, d):
    return ops.project, random(150, r, d), random(150, d)


@case(*((None, r, d) for r, d in FRAMES))
def coordinates(r, d):
    return ops.coordinates, random(150, r, d), random(150, 3, d)


@case((None, 2), (None, 3))
def cayley(d):
    return partial(ops.cayley, d=d), torch.cat([3 * random(20, d * (d - 1) // 2), torch.zeros(1, d * (d - 1) // 2)])


@case(*((None, *sizes, biased) for sizes in [(256, 64, 64), (323, 25, 36), (258, 130, 24)] for biased in (False, True)))
@case((None, 321, 130, 66, True), (None, 256, 17, 101, True), dtypes=SINGLE + DOUBLE)
def linear(rows, inputs, outputs, biased):
    return ops.linear, random(rows, inputs).requires_grad_(biased), random(outputs, inputs), *[random(outputs)] * biased


@case((None, 150, 3, 22))
@case((None, 37, 3, 70), dtypes=SINGLE)
def mix(n, d, f):
    return ops.mix, random(n, d, f), random(d, d), random(f, f)


@case((None, 70, 37))
def layer_norm(n, d):
    return ops.layer_norm, random(n, d), random(d), random(d)


@case((None,), dtypes=SINGLE + DOUBLE)
def tanh():
    return ops.tanh, random(300, 200)


def node_chunks(K):
    return propagation.NodeChunks.of(K.arcs, K.structure.starts(0))


def _awkward_batch():
    """A hub longer than a stretch, isolated nodes, and graphs with no edges or no nodes."""
    arcs = awkward_arcs(400)
    hub = graph(np.stack([arcs.rows, arcs.columns], axis=1), nodes=400)
    return batch([graph([(0, 1)]), hub, graph([], nodes=0), graph([(0, 1), (1, 2), (0, 2)]), graph([], nodes=2)])


@case((None, 2), (None, 37))
@case((None, 20), dtypes=SINGLE)
def messages(classes):
    K = _awkward_batch()
    trust = positive(K.arcs.entries)
    trust.data[:2] = torch.tensor([0, 1])
    inputs = positive(K.count(0), classes), positive(K.arcs.entries, classes), positive(5, classes, classes), trust
    return partial(propagation.messages, node_chunks(K)), *inputs


@case((None, 2), (None, 37))
@case((None, 20), dtypes=SINGLE)
def beliefs(classes):
    K = _awkward_batch()
    inputs = positive(K.count(0), classes), positive(K.count(0), classes), positive(5, classes, 3)
    return partial(propagation.beliefs, node_chunks(K)), *inputs, random(K.count(0), 3).detach()


@case((None, 2), (None, 37))
@case((None, 20), dtypes=SINGLE)
def contacts(classes):
    K = _awkward_batch()
    weights = K.arcs.from_edges(positive(K.count(1)).detach())
    return partial(propagation.contacts, node_chunks(K)), positive(K.count(0), classes), weights


def placed(x, device, dtype):
    """A fresh leaf with the same numbers, and gaps between them in memory."""
    spaced = torch.empty(*x.shape, 2, device=device, dtype=dtype)[..., 0]
    return spaced.copy_(x.detach()).requires_grad_(x.requires_grad)


def value_and_gradients(function, inputs):
    results = function(*inputs)
    results = results if isinstance(results, tuple) else (results,)
    generator = torch.Generator().manual_seed(1)  # not the seed of the inputs
    probes = [placed(torch.randn(r.shape, generator=generator), r.device, r.dtype) for r in results]
    return results, torch.autograd.grad(results, [x for x in inputs if x.requires_grad], probes)


def kernels_behind(*results):
    """The modules whose kernels computed some tensors."""
    nodes, waiting = set(), [result.grad_fn for result in results]
    while waiting:
        if (node := waiting.pop()) is not None and node not in nodes:
            nodes.add(node)
            waiting += [before for before, _ in node.next_functions]
    return {node.kernel.__name__.removeprefix("cocycle.ops.") for node in nodes if hasattr(node, "kernel")}
