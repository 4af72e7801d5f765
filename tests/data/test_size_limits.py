"""Small files that promise something huge are refused before the memory is taken."""

import gzip
import io
import zipfile
from pathlib import Path

import numpy as np
import pytest

import cocycle
from cocycle import InputError, TooLarge
from cocycle.data.formats import folders
from tests.data.saved_files import save

pytestmark = pytest.mark.usefixtures("little_memory")

HUGE = 10**12
BANNER = "%%MatrixMarket matrix"
LAUGHS = "".join(f'<!ENTITY e{i + 1} "{f"&e{i};" * 10}">' for i in range(12))
MANY = range(12_000)
TEXTS = {
    "rows.mtx": (f"{BANNER} coordinate pattern general\n{HUGE} {HUGE} 1\n1 2\n", "limit is 50,000,000"),
    "entries.mtx": (f"{BANNER} coordinate pattern general\n2 2 {HUGE}\n1 2\n", "but 1 lines follow"),
    "dense.mtx": (f"{BANNER} array real symmetric\n9999999 9999999\n1\n", "but 1 lines follow"),
    "vertices.off": (f"OFF\n{HUGE} 1 0\n0 0 0\n", "but 1 lines follow"),
    "face.off": (f"OFF\n1 1 0\n0 0 0\n{HUGE} 0 0 0\n", "that many vertices"),
    "index.obj": (f"v 0 0 0\nf 1 2 {HUGE}\n", "one of the 1 vertices"),
    "nodes.g6": ("~~~~~~~~?\n", "68,719,476,735 nodes"),
    "nodes.s6": (":~~??~???\n", "limit is 5,000,000"),
    "nodes.net": (f"*Vertices {HUGE}\n", "limit is 5,000,000"),
    "vertices.ply": (f"ply\nformat ascii 1.0\nelement vertex {HUGE}\nproperty float x\nend_header\n0\n", "ends before"),
    "triangles.stl": (" " * 80 + "zzzz", "50 bytes for each"),
    "laughs.gexf": (f'<!DOCTYPE g [<!ENTITY e0 "ha">{LAUGHS}]><gexf>&e12;</gexf>', "ENTITY"),
    "library.txt": (f"{HUGE},1,{{{{1,2,3}}}}\n", "no more vertices"),
    "simplex.facets": (" ".join(map(str, range(40))), "limit is 20"),
    "faces.facets": ("\n".join(" ".join(map(str, range(i, i + 20))) for i in range(99)), "limit is 50,000,000"),
    "out1_node_feature_label.txt": (f"id\tfeature(feature_amount:{HUGE})\tlabel\n0\t1\t0\n", "1,000,000 features"),
    "laughs.graphml": (f'<!DOCTYPE g [<!ENTITY e0 "ha">{LAUGHS}]><graphml>&e12;</graphml>', "ENTITY"),
    "defaults.graphml": (
        "<graphml>{}<graph>{}</graph></graphml>".format(
            "".join(f'<key id="{i}"><default>1</default></key>' for i in MANY),
            "".join(f'<node id="{i}"/>' for i in MANY),
        ),
        "limit is 134,217,728",
    ),
    "deep.graphml": ("<graphml>" + "<a>" * 50_000 + "</a>" * 50_000 + "</graphml>", "has no graph"),
    "deep.gml": ("a [ " * 50_000, "recursion depth"),
    "attributes.gml": ("graph [" + "".join(f" node [ id {i} a{i} 1 ]" for i in MANY) + "]", "limit is 134,217,728"),
    "attributes.json": (
        '{"incidences": [], "nodes": [' + ",".join(f'{{"node": {i}, "attrs": {{"{i}": 1}}}}' for i in MANY) + "]}",
        "limit is 134,217,728",
    ),
}
NONE = np.zeros(0, int)
ARCHIVES = {
    "highest id": {"edges": [[0, HUGE]]},
    "stated nodes": {"edges": [[0, 1]], "num_nodes": HUGE},
    "graphs": {"edges": [[0, 1]], "batch": [HUGE, HUGE]},
    "no columns": {"x": np.zeros((HUGE, 0)), "hyperedge_index": [[0], [0]]},
    "no rows": {"pos": np.zeros((0, 10**7)), "triangles": NONE.reshape(0, 3)},
    "shape": {"format": "coo", "shape": [HUGE, HUGE], "data": NONE, "row": NONE, "col": NONE},
    "sparse features": {"edges": [[0, 1]], "attr_data": NONE, "attr_indices": NONE}
    | {"attr_indptr": np.zeros(10**4 + 1, int), "attr_shape": [10**4, 10**7]},
}


@pytest.mark.parametrize("name", TEXTS)
def test_text(name):
    text, message = TEXTS[name]
    save("out1_graph_edges.txt", "u\tv\n")
    with pytest.raises(InputError, match=message):
        cocycle.load(save(name, text))


@pytest.mark.parametrize("name", ARCHIVES)
def test_archives(name):
    np.savez("g.npz", **ARCHIVES[name])
    with pytest.raises(TooLarge, match="limit"):
        cocycle.load("g.npz")


@pytest.mark.parametrize(("stated", "message"), [(None, "not a whole .npz"), (2**33, "unpacks to 8,589,934,592 bytes")])
def test_an_array_that_is_said_to_be_huge(stated, message):
    np.lib.format.write_array_header_1_0(
        header := io.BytesIO(), {"descr": "<i8", "fortran_order": False, "shape": (HUGE, 2)}
    )
    with zipfile.ZipFile("g.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("edges.npy", header.getvalue())
        archive.getinfo("edges.npy").file_size = stated or header.tell()
    with pytest.raises(InputError, match=message):
        cocycle.load("g.npz")


def test_a_gzip_file_of_ten_gigabytes():
    Path("g.gml.gz").write_bytes(gzip.compress(b" " * 10**7) * 1000)
    with pytest.raises(TooLarge, match="unpacks to more than the limit"):
        cocycle.load("g.gml.gz")


@pytest.mark.parametrize("name", ["g.gml", "g.graphml", "g.mtx", "g.json", "g.obj", "g.g6", "g_graph_indicator.txt"])
def test_a_huge_file_is_not_read(name):
    with Path(name).open("wb") as file:
        file.truncate(2**32 + 1)
    with pytest.raises(TooLarge, match="limit is 4,294,967,296"):
        cocycle.load(name)


def test_too_many_files(monkeypatch):
    monkeypatch.setattr(folders, "MAX_FILES", 2)
    for name in "abc":
        save(f"set/{name}.g6", "Bw\n")
    with pytest.raises(TooLarge, match="limit of 2 files"):
        cocycle.load("set")
