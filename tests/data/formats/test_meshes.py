import struct
from pathlib import Path

import pytest
import torch

import cocycle
from cocycle import InputError
from tests.data.saved_files import SAVINGS, assert_survives_mangling, contents, save

CORNERS = "0 0 0\n1 0 0\n1 1 0\n0 1 0.5\n"
VERTICES = "".join(f"v {line}\n" for line in CORNERS.splitlines())
MESHES = {
    "m.obj": f"mtllib m.mtl\n{VERTICES}vt 0 0\nvn 0 0 1\ns off\nf  1/1/1 2/2/1 3/3/1\nf 1//1 3//1 4//1\n",
    "m.off": f"OFF\n4 2 0\n{CORNERS}3 0 1 2\n3 0 2 3\n",
}


def test_texture_and_normal_indices_do_not_split_vertices():
    data = cocycle.load(save("m.obj", MESHES["m.obj"]), geometry="coordinates")
    assert (data.complex.counts, data.complex.cells(2)) == ((4, 5, 2), [(1, 2, 3), (1, 3, 4)])
    assert data.attributes[0].numbers.to_dict("list") == {"x": [0, 1, 1, 0], "y": [0, 0, 1, 1], "z": [0, 0, 0, 0.5]}


def test_a_polygon_stays_whole_and_keeps_its_orientation():
    forth, back = (cocycle.load(save("m.obj", f"{VERTICES}f {walk}\n")).complex for walk in ("1 2 3 4", "4 3 2 1"))
    assert (forth.counts, back.cells(2)) == ((4, 4, 1), [(4, 3, 2, 1)])
    assert (forth.boundary(2) @ torch.ones(1, 1)).ravel().tolist() == [1, -1, 1, 1]
    assert (back.boundary(2) @ torch.ones(1, 1)).ravel().tolist() == [-1, 1, -1, -1]


def test_negative_indices_count_back_from_their_line():
    K = cocycle.load(save("m.obj", f"{VERTICES}f -4 -3/-1 -2\n{VERTICES}f -1 -2 -3 # last\nl 4 5 6\n")).complex
    assert K.cells(2) == [(1, 2, 3), (8, 7, 6)]
    assert K.cells(1) == [(1, 2), (1, 3), (2, 3), (4, 5), (5, 6), (6, 7), (6, 8), (7, 8)]


@pytest.mark.parametrize("header", ["COFF\n4 2 5", "COFF 4 2 5", "OFF4 2 0", "4 2"])
def test_off_headers_and_colours(header):
    coloured = CORNERS.replace("\n", " 255 0 0 255\n")
    data = cocycle.load(save("c.off", f"{header}\n{coloured}3 0 1 2 0.5 0.5 0.5\n3 0 2 3 7\n"))
    assert contents(data) == contents(cocycle.load(save("m.off", MESHES["m.off"])))
    assert data.complex.cells(2) == [(0, 1, 2), (0, 2, 3)]
    assert "colour" in data.notes[0]


def test_continued_lines_and_colours_that_are_no_numbers():
    text = f"# C:\\\n{VERTICES}v 2 2 2 nan nan nan\nf 1 2 \\\n3 \\ \n4 5\n"
    assert cocycle.load(save("m.obj", text)).complex.cells(2) == [(1, 2, 3, 4, 5)]
    with pytest.raises(InputError, match="line 10 has '9'"):
        cocycle.load(save("m.obj", text + "f 1 2 9\n"))


POINTS, FACES = [(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0.5), (2, 2, 2)], [(4, 2, 1), (0, 1, 2, 3), (4, 3, 2)]


def ply(form):
    header = (
        f"ply\nformat {form} 1.0\ncomment element of surprise\nelement vertex 5\nproperty uchar red\nproperty float x\n"
        "property float y\nproperty double z\nelement face 3\nproperty list uchar int vertex_indices\n"
        "property uchar red\nend_header\n"
    )
    rows = [("Bffd", (9, *point)) for point in POINTS] + [(f"B{len(f)}iB", (len(f), *f, 9)) for f in FACES]
    if form == "ascii":
        body = "".join(" ".join(map(str, values)) + "\n" for _, values in rows).encode()
    else:
        body = b"".join(struct.pack("<>"["big" in form] + layout, *values) for layout, values in rows)
    Path("m.ply").write_bytes(header.encode() + body)
    return Path("m.ply")


def stl(form):
    triangles = [[POINTS[v] for v in face] for face in [(0, 1, 2), (0, 2, 3), (1, 1, 2)]]
    triangles[1][0] = (-0.0, 0, 0)
    if form == "ascii":
        loops = ("".join("  vertex {} {} {}\n".format(*point) for point in some) for some in triangles)
        facets = "".join(f"facet normal 0 0 1\n outer loop\n{loop} endloop\nendfacet\n" for loop in loops)
        return save("m.stl", f"solid m\n{facets}endsolid m\n")
    body = b"".join(struct.pack("<12fH", 0, 0, 1, *a, *b, *c, 0) for a, b, c in triangles)
    Path("m.stl").write_bytes(b"solid, though binary".ljust(80) + struct.pack("<I", 3) + body)
    return Path("m.stl")


@pytest.mark.parametrize("form", ["ascii", "binary_little_endian", "binary_big_endian"])
def test_ply_keeps_its_polygons_in_order(form):
    data = cocycle.load(path := ply(form), geometry="coordinates")
    assert (data.complex.cells(2), list(data.attributes[0].numbers.itertuples(index=False))) == (FACES, POINTS)
    assert_survives_mangling(path, lambda: cocycle.load(path), trials=30)


@pytest.mark.parametrize("form", ["ascii", "binary"])
def test_stl_merges_the_corners_at_one_position(form):
    data = cocycle.load(path := stl(form), geometry="coordinates")
    assert (data.complex.counts, data.complex.cells(2)) == ((4, 5, 2), [(0, 1, 2), (0, 2, 3)])
    assert list(data.attributes[0].numbers.itertuples(index=False)) == POINTS[:4]
    assert_survives_mangling(path, lambda: cocycle.load(path), trials=30)


def test_a_corner_that_repeats_at_once_is_one_corner():
    save("m.seg", "a\nb\nc\n")
    data = cocycle.load(save("m.obj", f"{VERTICES}f 1 2 3 3\nf 1 1 2\nf 1 3 4 1\n"))
    assert (data.complex.cells(2), data.target.labels.tolist()) == ([(1, 2, 3), (1, 3, 4)], ["a", "c"])


def test_a_mesh_has_no_direction():
    with pytest.raises(InputError, match="`directed=True` goes with a list of edges"):
        cocycle.load(save("m.obj", VERTICES), directed=True)


def test_vertices_without_faces():
    assert cocycle.load(save("m.obj", VERTICES)).complex.counts == (4, 0, 0)
    assert cocycle.load(save("m.off", f"OFF\n4 0 0\n{CORNERS}")).complex.counts == (4, 0, 0)


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("name", MESHES)
def test_the_way_of_saving_does_not_matter(name, saving):
    clean = contents(cocycle.load(save(name, MESHES[name])))
    assert contents(cocycle.load(save(name, SAVINGS[saving](MESHES[name])))) == clean


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("m.obj", f"{VERTICES}f 0 1 2", "line 5 has '0'.*numbered from 1"),
        ("m.obj", f"{VERTICES}f -5 1 2", "line 5 has '-5'"),
        ("m.obj", f"{VERTICES}f 1 2 3 2", "line 5.*once"),
        ("m.obj", f"{VERTICES}f 1 2", "line 5.*at least 3"),
        ("m.obj", f"{VERTICES}curv 0 1 1 2", "line 5.*exported as polygons"),
        ("m.obj", "v 0,5 1 1", "line 1 has '0,5'"),
        ("m.obj", "v 1 1", "three coordinates"),
        ("m.obj", "g empty", "no vertices"),
        ("m.off", f"OFF\n4 2 0\n{CORNERS}3 0 1 2", "line 2 announces 4 vertices and 2 faces, but 5"),
        ("m.off", f"OFF\n5 0 0\n{CORNERS}3 0 1 2", "line 7.*as many numbers"),
        ("m.off", f"OFF\n4 1 0\n{CORNERS}3 1 2 4", "line 7 has '4'.*numbered from 0"),
        ("m.off", f"OFF\n4 1 0\n{CORNERS}4 0 1 2", "line 7.*that many vertices"),
        ("m.ply", "ply\nformat ascii 1.0\n", "no line is end_header"),
        (
            "m.ply",
            "format ascii\nelement vertex 0\nproperty int x\nproperty int y\nproperty int z\n"
            "element face 0\nproperty int v\nend_header",
            "'vertex_indices' is missing",
        ),
        ("m.off", "ply", "line 1.*OFF, then the counts"),
    ],
)
def test_mistakes_are_named(name, text, message):
    with pytest.raises(InputError, match=message):
        cocycle.load(save(name, text))


@pytest.mark.parametrize("name", MESHES)
def test_mangled(name):
    assert_survives_mangling(save(name, MESHES[name]), lambda: cocycle.load(name))


def test_a_coordinate_can_be_the_target_and_is_then_no_feature(tmp_path):
    (tmp_path / "one.obj").write_text("v 0 0 0.5\nv 1 0 2\nv 0 1 3\nf 1 2 3\n")
    data = cocycle.load(tmp_path / "one.obj", target="Z")
    assert (data.target.numbers.tolist(), data.attributes[0].numeric) == ([0.5, 2, 3], ["x", "y"])
