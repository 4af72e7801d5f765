import gzip

import numpy as np
import pytest

import cocycle
from cocycle import InputError
from tests.data.saved_files import SAVINGS, assert_survives_mangling, contents, mangled_arrays, save

LISTS = {
    "hyperedges-club.txt": "1,2,3\n3,4\n",
    "node-labels-club.txt": "2\n1\n1\n1\n",
    "node-names-club.txt": "Ann\nBo,Jr.\nCy\nAnn\n",
    "label-names-club.txt": "old\nnew\n",
}
CONTENT = {"pets.content": "2\t1\t0.5\tcat\n0\t0\t1.5\tdog\n1\t1\t2.5\tcat\n", "pets.edges": "0 4\n2 3\n0 3\n"}
ARRAYS = {
    "x": np.eye(4, dtype=np.uint8),
    "y": np.array([0, 1, 1, 0]),
    "hyperedge_index": np.array([[2, 0, 1, 1], [7, 0, 0, 7]]),
    "train_masks": np.array([[1, 1, 0, 0], [0, 0, 1, 1]], bool),
    "test_masks": np.array([[0, 0, 1, 1], [1, 1, 0, 0]], bool),
}


CITES = {"web.content": "p/a 0 1 staff\np/b 1 0 course\np/c 1 1 staff\n", "web.cites": "p/a p/b\np/b p/c\np/z p/a\n"}
NVERTS = {
    "a-nverts.txt": "2\n3\n2\n",
    "a-simplices.txt": "1\n2\n2\n3\n7\n7\n1\n",
    "a-times.txt": "10\n20\n63112089600001\n",
}


def folder(files, saving=str):
    for name, text in files.items():
        save(f"set/{name}", saving(text))
    return "set"


def test_lists_count_from_one():
    data = cocycle.load(folder(LISTS))
    assert data.complex.ids.tolist() == [1, 2, 3, 4]
    assert data.complex.cells(1) == [(1, 2, 3), (3, 4)]
    assert data.target.labels.tolist() == ["new", "old", "old", "old"]
    assert data.attributes[0].text["name"].tolist() == ["Ann", "Bo,Jr.", "Cy", "Ann"]


def test_lists_alone_have_the_nodes_that_occur_and_keep_equal_hyperedges():
    K = cocycle.load(save("hyperedges-a.txt", "1,1000000000000\n1000000000000,1,1\n")).complex
    assert K.cells(1) == [(1, 10**12)] * 2
    assert (K.counts, K.dropped) == ((2, 2), {"repeated members": 1})


def test_content_is_joined_by_id():
    data = cocycle.load(folder(CONTENT))
    assert data.complex.cells(1) == [(2, 0), (0,)]
    assert data.identify(1)["hyperedge"].tolist() == [3, 4]
    assert data.attributes[0].numbers["x1"].tolist() == [0.5, 1.5, 2.5]
    assert data.target.labels.tolist() == ["cat", "dog", "cat"]
    assert not data.notes


def test_citations_run_to_the_cited_which_may_have_no_content():
    data = cocycle.load(folder(CITES))
    assert data.directed and data.complex.ids[data.pairs.ends].tolist() == [
        ["p/b", "p/a"],
        ["p/c", "p/b"],
        ["p/a", "p/z"],
    ]
    assert data.attributes[0].numbers["x0"].fillna(-1).tolist() == [0, 1, 1, -1]
    assert contents(cocycle.load("set/web.cites"))[3] == ["staff", "course", "staff", None]


def test_hyperedges_with_sizes_and_times():
    data = cocycle.load(folder(NVERTS))
    assert data.complex.cells(1) == [(1, 2), (2, 3, 7), (1, 7)]
    assert data.attributes[1].numbers["time"].tolist() == [10, 20, 63112089600001]


def test_a_file_of_a_layout_is_not_taken_for_an_edge_list(tmp_path):
    folder(CONTENT)
    assert contents(cocycle.load("set/pets.edges")) == contents(cocycle.load("set"))
    folder(LISTS)
    (tmp_path / "set/hyperedges-club.TXT.gz").write_bytes(gzip.compress(b"1,2\n3,4\n"))
    data = cocycle.load("set/hyperedges-club.TXT.gz")
    assert (data.complex.domain, data.target.labels[0]) == ("hypergraph", "new")


def test_a_blank_line_among_labels_is_noted():
    data = cocycle.load(folder({"hyperedges-a.txt": "1,2\n", "node-labels-a.txt": "1\n\n2\n"}))
    assert "do not stand for nodes" in data.notes[0]


def test_hyperedges_that_are_the_classes_are_noted_and_can_be_left_out():
    rows, pairs = (
        (f"{i} 1 {i % 2}\n" for i in range(40)),
        (f"{i} {40 + i % 2}\n{i} {42 + i // 20}\n" for i in range(40)),
    )
    folder({"a.content": "".join(rows), "a.edges": "".join(pairs)})
    assert '`ignore_hyperedges="40,41"`' in cocycle.inspect("set")["notes"][0]
    assert cocycle.load("set", ignore_hyperedges="40,41").hyperedge_ids.tolist() == [42, 43]


def test_arrays_keep_their_splits():
    np.savez("h.npz", **ARRAYS)
    data = cocycle.load("h.npz")
    assert (data.complex.counts, data.complex.cells(1)) == ((4, 2), [(0, 1), (1, 2)])
    assert [part.tolist() for part in data.splits[1]] == [[2, 3], [], [0, 1]]


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("files", [LISTS, CONTENT])
def test_the_way_of_saving_does_not_matter(files, saving):
    assert contents(cocycle.load(folder(files, SAVINGS[saving]))) == contents(cocycle.load(folder(files)))


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (LISTS | {"hyperedges-club.txt": "1,2\n\n0,1\n"}, "line 3 has '0'.*from 1"),
        (LISTS | {"hyperedges-club.txt": "1,5\n"}, "line 1 has '5'.*from 1 to 4"),
        (LISTS | {"node-labels-club.txt": "1\n1\n1\n"}, "has 3 lines and .* has 4"),
        (LISTS | {"node-labels-club.txt": "1\n1\n3\n1\n"}, "line 3 has '3'.*label-names"),
        (LISTS | {"node-labels-club.txt": "1\n1,2\n1\n1\n"}, "line 2.*one label"),
        (CONTENT | {"pets.edges": "3 0\n"}, "line 1.*first a node"),
        (CONTENT | {"pets.edges": "1 0\n"}, "line 1.*a number that no node has"),
        (CONTENT | {"pets.content": "0 1 a\n2 1 a\n0 1 b\n"}, "line 3.*no earlier line"),
        (CONTENT | {"pets.content": "0 1 a\n1 a\n2 1 b\n"}, "line 2.*3 values"),
        (NVERTS | {"a-nverts.txt": "2\n3\n"}, "counts 5 nodes, but .* lists 7"),
        (CITES | {"web.cites": "1 2\n"}, "line 1.*ids that the .content file has"),
        ({"pets.content": "0 1 a\n"}, "no file .*pets.edges"),
    ],
)
def test_mistakes_in_text_are_named(files, message):
    with pytest.raises(InputError, match=message):
        cocycle.load(folder(files))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"hyperedge_index": ARRAYS["hyperedge_index"].T}, "two rows"),
        ({"hyperedge_index": np.array([[4], [0]])}, "the node 4, but there are 4"),
        ({"hyperedge_index": np.array([[0.5], [0]])}, "must hold integers"),
        ({"train_masks": np.array([[0, 1]])}, "4 booleans"),
        ({"y": np.array([{}] * 4)}, "plain arrays"),
    ],
)
def test_mistakes_in_arrays_are_named(change, message):
    np.savez("h.npz", **ARRAYS | change)
    with pytest.raises(InputError, match=message):
        cocycle.load("h.npz")


@pytest.mark.parametrize("name", [*LISTS, *CONTENT])
def test_mangled_text(name, tmp_path):
    folder(LISTS if name in LISTS else CONTENT)
    assert_survives_mangling(tmp_path / "set" / name, lambda: cocycle.load("set"), trials=50)


def test_mangled_arrays(tmp_path):
    np.savez_compressed("h.npz", **ARRAYS)
    assert_survives_mangling(tmp_path / "h.npz", lambda: cocycle.load("h.npz"))
    np.savez("h.npz", **ARRAYS)
    assert_survives_mangling(tmp_path / "h.npz", lambda: cocycle.load("h.npz"), mangle=mangled_arrays)
