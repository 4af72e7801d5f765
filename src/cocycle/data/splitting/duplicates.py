"""Items that are copies of one another. A model tested on a copy of a training item need only remember it."""

from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
from numpy.typing import NDArray

from cocycle.data.attributes import Attributes
from cocycle.data.dataset import Dataset
from cocycle.data.meshes.features import INTRINSIC, MEASURED
from cocycle.data.target import PAIRS
from cocycle.ops.pattern import Indices, Pattern
from cocycle.topology.structure import ORIENTED

Hashes = NDArray[np.uint64]

MOST_ROUNDS = 24  # of colour refinement
MOST_WALKED = 256  # closed walks are counted in complexes of up to this many nodes
CHANCE = 0.01
FEWEST_SHARED = 5  # neighbours, for nodes with common features to be copies; real graphs have many twins with fewer
NEAR_MEAN, NEAR_EXTREME = 1e-3, 1e-2  # how far rounded coordinates move those of a mesh's logarithms and angles
NAME_LIKE = 0.9  # a column of text with more distinct values than this share only names its rows


def copies(data: Dataset, rank: int | None) -> Indices:
    """A number for each item of a rank, which it shares with its copies. Labels play no part.

    >>> from cocycle import graph
    >>> graphs = [graph([(0, 1), (1, 2)]), graph([(0, 1), (1, 2), (2, 0)]), graph([(2, 0), (0, 1)])]
    >>> copies(Dataset.of(graphs), None).tolist()
    [0, 1, 0]
    """
    if rank is None:
        hashes = _of_meshes(data) if data.schema.geometry == INTRINSIC else _of_complexes(data)
    elif rank == 0:
        hashes = _of_nodes(data)
    elif rank == PAIRS:
        assert data.pairs is not None
        hashes = _mixed(data.pairs.ends).sum(1, np.uint64)
    else:
        hashes = _matrix(data.complex.structure.members(rank)) @ _mixed(np.arange(data.count(0)))
    return pd.factorize(hashes)[0]


def _of_meshes(data: Dataset) -> Hashes:
    """A rotated copy has the same features only up to rounding, so their statistics are compared with a tolerance."""
    statistics = [pd.DataFrame(np.zeros(len(data)))]
    for rank, some in data.columns.items():
        if names := [name for name in some.numeric if name in MEASURED]:
            each = some.numbers[names].groupby(data.owners(rank))
            statistics += [each.mean() / NEAR_MEAN, each.min() / NEAR_EXTREME, each.max() / NEAR_EXTREME]
    shapes, shape = np.unique(pd.concat(statistics, axis=1).fillna(0), axis=0, return_inverse=True)
    tree, first = scipy.spatial.KDTree(shapes), np.full(len(shapes), -1)
    for number, point in enumerate(shapes):
        if first[number] < 0:
            first[tree.query_ball_point(point, 1, p=np.inf)] = number
    columns = {rank: some.without(MEASURED) for rank, some in data.columns.items()}
    columns[None] = columns[None].beside(Attributes(pd.DataFrame({"(shape)": first[shape]})))
    return _of_complexes(data.with_columns(columns))


def _of_complexes(data: Dataset) -> Hashes:
    """Colour refinement, which ignores how the nodes are numbered.

    It cannot tell regular graphs apart, nor two rings from one, so it starts from the counts of closed walks.
    """
    K, owners = data.complex, data.owners(0)
    cells = [(_matrix(K.structure.members(rank)), _values(data, rank)) for rank in range(1, K.rank + 1)]
    arcs = _adjacency(data.arcs(), K.count(0)) if data.directed else None
    total = _matrix(K.membership(0).pattern)

    def refined(colours: Hashes) -> Hashes:
        own, kinds = _values(data, None), 0
        for _ in range(MOST_ROUNDS):
            received = sum(members.T @ _mixed(values + members @ colours) for members, values in cells)
            colours = _mixed(_mixed(colours) + received + (0 if arcs is None else arcs @ colours))
            hashes = own + total @ colours
            if len(pd.unique(hashes)) == len(K) or kinds == (kinds := len(pd.unique(colours))):
                break
        return hashes

    hashes = refined(colours := _values(data, 0))
    doubtful = pd.Series(hashes).duplicated(keep=False).to_numpy() & (K.structure.sizes(0) <= MOST_WALKED)
    if not doubtful.any() or K.domain not in ORIENTED:
        return hashes
    edges = K.edges[doubtful[owners[K.edges[:, 0]]]]
    one = _adjacency(np.concatenate([edges, edges[:, ::-1]]), K.count(0))
    two = one @ one
    three = two @ one
    for there, back in ((one, two), (two, two), (two, three), (three, three)):
        colours = _mixed(colours + (there * back).sum(axis=1))
    return refined(colours)


def _of_nodes(data: Dataset) -> Hashes:
    """Copies have the same features and neighbours, and chance explains at most one of the two."""
    K, count = data.complex, data.count(0)
    own, features = _mixed(np.arange(count)), _values(data, 0)
    if count == len(pd.unique(features)):
        return own
    neighbours = _matrix(K.arcs) if K.domain in ORIENTED else _matrix(K.structure.members(1)).T.tocsr()
    around = neighbours @ _mixed(np.arange(neighbours.shape[1]))
    if data.directed:
        around = _mixed(around) + _adjacency(data.arcs(), count) @ own
    twins = _mixed(around) + features

    shares = np.bincount(neighbours.indices, minlength=neighbours.shape[1]).clip(min=1) / count
    unlikely = neighbours @ np.log(shares) + 2 * np.log(count) < np.log(CHANCE)
    found = np.where(unlikely & (np.diff(neighbours.indptr) >= FEWEST_SHARED), twins, own)
    for same in [around, around + own] if K.domain in ORIENTED else [around]:  # copies may be joined to each other
        twins = _mixed(same) + features
        share = (_recurrences(features) - _recurrences(twins)) / count  # of other nodes with these features
        rare = (share <= CHANCE) & (_recurrences(features) < count / 4)
        expected = _recurrences(same)[rare] @ share[rare]
        if _recurrences(twins)[rare].sum() > 10 * expected:
            found = np.where(rare & (_recurrences(twins) > 0), twins, found)
    return found


def _recurrences(hashes: Hashes) -> Indices:
    """How many others are equal to each."""
    codes = pd.factorize(hashes)[0]
    return np.bincount(codes)[codes] - 1


def _values(data: Dataset, rank: int | None) -> Hashes:
    """Of all that a model could read of each cell. A flow's sign depends on the numbering, so only its size counts."""
    K, columns, hashes = data.complex, data.columns_of(rank), _mixed(np.full(data.count(rank), rank or 0))
    names = [name for name in columns.categorical if columns.text[name].nunique() > NAME_LIKE * len(hashes)]
    tables = [columns.numbers, columns.text.drop(columns=names)]
    if rank is not None and rank in K.weights:
        tables.append(pd.DataFrame(K.weights[rank].numpy(force=True)))
    if rank is not None and rank in K.flows:
        tables.append(pd.DataFrame(K.flows[rank].abs().numpy(force=True)))
    for table in tables:
        if len(table.columns):
            hashes = _mixed(hashes + pd.util.hash_pandas_object(table, index=False).to_numpy())
    if columns.sparse:
        matrix = columns.sparse.matrix
        entries = _mixed(_mixed(matrix.data.astype(np.float64)) + matrix.indices.astype(np.uint64)) * (matrix.data != 0)
        hashes += scipy.sparse.csr_array((entries, matrix.indices, matrix.indptr), matrix.shape).sum(axis=1)
    return hashes


def _mixed(values: NDArray[Any]) -> Hashes:
    """Sums of these tell one multiset from another, so none is 0."""
    bits = values.view(np.uint64) if values.dtype == np.float64 else values.astype(np.uint64)
    return pd.util.hash_array(bits.ravel() + np.uint64(0x9E3779B97F4A7C15)).reshape(values.shape)


def _matrix(pattern: Pattern) -> Any:
    return scipy.sparse.csr_array((np.ones(pattern.entries, np.uint64), pattern.columns, pattern.indptr), pattern.shape)


def _adjacency(arcs: Indices, nodes: int) -> Any:
    return scipy.sparse.csr_array((np.ones(len(arcs), np.uint64), tuple(arcs.T)), (nodes, nodes))
