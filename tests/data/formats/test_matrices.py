"""Matrix Market files, SciPy's matrices, and graphs in NumPy archives."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse

import cocycle
from cocycle import InputError
from tests.data.saved_files import SAVINGS, assert_survives_mangling, contents, mangled_arrays, save

A = np.array([[0, 2, 0, 0.5], [2, 0, 3, 0], [0, 3, 0, 0], [0.5, 0, 0, 0]])
EDGES, WEIGHTS = [[0, 1], [0, 3], [1, 2]], [2, 0.5, 3]
MTX = "%%MatrixMarket matrix coordinate real symmetric\n% a path\n4 4 3\n2 1 2\n4 1 .5\n3 2 3e0\n"
DENSE = "%%MatrixMarket matrix array integer skew-symmetric\n3 3\n1\n0\n-2\n"
X, Y = np.arange(8.0).reshape(4, 2), np.array([0, 1, 1, 0])
MASKS = {part: np.arange(4) // 1.5 == number for number, part in enumerate(("train", "val", "test"))}


def compressed(prefix, matrix):
    matrix = scipy.sparse.csr_array(matrix)
    return {prefix + part: np.array(getattr(matrix, part)) for part in ("data", "indices", "indptr", "shape")}


LAYOUTS = {
    "heterophilous": {"node_features": X, "node_labels": Y, "edges": np.array(EDGES)}
    | {f"{part}_masks": mask[None] for part, mask in MASKS.items()},
    "pyg": {"x": X, "y": Y, "edge_index": np.array(A.nonzero()), "edge_weight": A[A > 0], "edge_attr": A[A > 0]}
    | {f"{part}_mask": mask[:, None] for part, mask in MASKS.items()},
    "gnn-benchmark": {"labels": Y, **compressed("adj_", A), **compressed("attr_", X)}
    | {f"idx_{part}": np.flatnonzero(mask) for part, mask in MASKS.items()},
    "dense": {"adj": A.astype(">f4"), "features": X.astype(">i4"), "target": Y}
    | {f"{part}_mask": mask for part, mask in MASKS.items()},
}


def through_file(matrix, **options):
    scipy.io.mmwrite("m.mtx", matrix, **options)
    return cocycle.load("m.mtx")


@pytest.mark.parametrize("symmetry", ["general", "symmetric"])
@pytest.mark.parametrize("form", [np.array, scipy.sparse.coo_array])
def test_what_scipy_writes(form, symmetry):
    K = through_file(form(A), symmetry=symmetry).complex
    assert (K.cells(1), K.weights[1].tolist(), K.dropped) == ([(1, 2), (1, 4), (2, 3)], WEIGHTS, {})


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "bsr", "dia", "lil", "dok"])
def test_every_layout_of_scipy_as_an_object_and_saved(layout):
    sources = [getattr(scipy.sparse, f"{layout}_{kind}")(A) for kind in ("matrix", "array")]
    if layout not in ("lil", "dok"):
        scipy.sparse.save_npz("m.npz", sources[1])
        sources.append("m.npz")
    for data in map(cocycle.load, sources):
        assert (data.complex.edges.tolist(), data.complex.weights[1].tolist(), data.notes) == (EDGES, WEIGHTS, ())


def test_a_laplacian_gives_back_its_graph():
    data = through_file(scipy.sparse.coo_array(np.diag(A.sum(1)) - A))
    assert (data.complex.weights[1].tolist(), data.complex.dropped) == (WEIGHTS, {"loops": 4})
    assert data.attributes[0].numbers["diagonal"].tolist() == A.sum(1).tolist()
    assert "magnitudes" in data.notes[0]


def test_what_the_entries_become():
    pattern = through_file(scipy.sparse.coo_array(A + np.eye(4)), field="pattern")
    assert (dict(pattern.complex.weights), pattern.columns_of(0).names, pattern.directed) == ({}, [], False)
    signed = through_file(np.where(A == 3, -3, A))
    assert (dict(signed.complex.weights), signed.attributes[1].numbers["value"].tolist()) == ({}, [2, 0.5, -3])
    skew = through_file(np.triu(A) - np.tril(A), symmetry="skew-symmetric")
    assert skew.complex.flows[1].ravel().tolist() == WEIGHTS
    assert not (through_file(np.tril(A)).directed or skew.directed)
    assert cocycle.load("m.mtx", directed=True).arcs()[:, ::-1].tolist() == EDGES
    unequal = through_file(A + np.tril(A))
    assert (unequal.directed, unequal.complex.weights[1].tolist()) == (True, [6, 1.5, 9])
    assert cocycle.load("m.mtx", merge="min").complex.weights[1].tolist() == WEIGHTS


def test_stored_zeros_are_no_edges_and_the_user_s_matrix_is_left_alone():
    matrix = scipy.sparse.coo_array(([1.0, 1, 0], ([0, 0, 1], [1, 1, 2])), shape=(3, 3))
    K = cocycle.load(matrix).complex
    assert (K.cells(1), K.weights[1].tolist(), K.dropped, matrix.nnz) == ([(0, 1)], [2], {"stored zeros": 1}, 3)


def test_a_table_of_nodes_is_joined_by_the_source_s_own_ids():
    table = pd.DataFrame({"id": [4, 1, 3, 2], "load": [40, 10, 30, 20], "zone": list("dacb"), "note": list("wxyz")})
    table.to_csv("nodes.csv", index=False)
    data = cocycle.load(save("m.mtx", MTX), nodes="nodes.csv", target="Zone", ignore="note")
    assert data.attributes[0].numbers.to_dict("list") == {"load": [10, 20, 30, 40]}
    assert (data.attributes[0].categorical, data.target.labels.tolist()) == ([], list("abcd"))
    hypergraph = cocycle.load(scipy.sparse.csr_array(A[:, :3]), nodes=table.assign(id=table.id - 1), target="zone")
    assert hypergraph.target.labels.tolist() == list("abcd")
    with pytest.raises(InputError, match="the node '4'"):
        cocycle.load(scipy.sparse.csr_array(A), nodes=table)


def test_a_rectangle_is_a_hypergraph():
    data = through_file(A[:, :3])
    assert (data.complex.domain, data.complex.cells(1)) == ("hypergraph", [(2, 4), (1, 3), (2,)])
    assert (data.hyperedge_ids.tolist(), data.notes[1]) == ([1, 2, 3], "Left out the values of the entries.")


@pytest.mark.parametrize("saving", SAVINGS)
def test_the_way_of_saving_does_not_matter(saving):
    assert contents(cocycle.load(save("m.mtx", SAVINGS[saving](MTX)))) == contents(cocycle.load(save("m.mtx", MTX)))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("real", "complex", "line 1.*without complex numbers"),
        ("4 4 3", "4 4 4", "line 3 calls for 4 entries, but 3"),
        ("4 4 3", "4 5 3", "square"),
        ("4 1 .5", "4 0 .5", "numbered from 1: Line 5: Column"),
        ("4 1 .5", "4 1", "line 5.*and a value"),
        ("4 1 .5", "4 1 0,5", "line 5 has '4 1 0,5'"),
        ("4 1 .5", "4 1 1e300", r"at \(4, 1\)"),
    ],
)
def test_mistakes_are_named(old, new, message):
    with pytest.raises(InputError, match=message):
        cocycle.load(save("m.mtx", MTX.replace(old, new)))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_usual_archives(layout):
    np.savez("g.npz", **LAYOUTS[layout], idx_to_node=np.array({0: "pickled"}))
    data = cocycle.load("g.npz")
    assert (data.complex.edges.tolist(), data.target.labels.tolist()) == (EDGES, Y.tolist())
    assert np.array_equal(data.attributes[0].numbers, X)
    assert [part.tolist() for part in data.splits[0]] == [[0, 1], [2], [3]]
    assert layout == "heterophilous" or data.complex.weights[1].tolist() == WEIGHTS
    assert (data.metric == "roc_auc") == (layout == "heterophilous")
    assert data.notes == ("Left out the arrays idx_to_node.",)


def test_features_too_many_to_be_dense_stay_sparse(little_memory):
    x = scipy.sparse.csr_array(([2.5], ([1], [99_999])), shape=(30_000, 100_000))
    parts = {f"attr_{part}": getattr(x, part) for part in ("data", "indices", "indptr", "shape")}
    np.savez("g.npz", edges=EDGES, **parts)
    found = cocycle.load("g.npz").attributes[0].sparse
    assert (found.names[-1], (found.matrix != x).nnz) == ("x99999", 0)


def test_an_archive_of_many_graphs_and_a_target_by_name():
    np.savez("g.npz", edge_index=[[0, 3], [1, 2]], batch=[0, 0, 1, 1, 2], y=[5, 6, 5], age=np.arange(5) / 2)
    data = cocycle.load("g.npz")
    assert (data.complex.structure.counts.tolist(), data.target.rank) == ([[2, 1], [2, 1], [1, 0]], None)
    assert cocycle.load("g.npz", target="age").target.numbers.tolist() == [0, 0.5, 1, 1.5, 2]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"points": X}, "layout is unknown; found points"),
        ({"edges": [[0, 4]], "x": X}, r"is \[0, 4\].*from 0 to 3"),
        ({"adj": A, "x": X[:3]}, r"\(3, 2\).*each of 4 nodes"),
        ({"edges": EDGES, "num_nodes_list": [2, 2]}, "2 graphs"),
        (compressed("adj_", A) | {"adj_indices": np.full(6, 9)}, "do not make a sparse matrix"),
    ],
)
def test_mistakes_in_archives_are_named(arrays, message):
    np.savez("g.npz", **arrays)
    with pytest.raises(InputError, match=message):
        cocycle.load("g.npz")


@pytest.mark.parametrize("text", [MTX, DENSE])
def test_mangled_text(text):
    assert_survives_mangling(save("m.mtx", text), lambda: cocycle.load("m.mtx"))


@pytest.mark.parametrize("layout", [*LAYOUTS, "csr", "coo", "bsr", "dia"])
def test_mangled_archives(layout):
    if layout in LAYOUTS:
        np.savez("g.npz", **LAYOUTS[layout])
    else:
        scipy.sparse.save_npz("g.npz", scipy.sparse.coo_array(A).asformat(layout))
    assert_survives_mangling(Path("g.npz"), lambda: cocycle.load("g.npz"), trials=60, mangle=mangled_arrays)
