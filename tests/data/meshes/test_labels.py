import shutil
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import cocycle
from cocycle import InputError
from cocycle.cli import app
from cocycle.data.formats import packed
from tests.data.meshes.shapes import CUBE, moved, off, sphere, torus
from tests.data.saved_files import SAVINGS, assert_survives_mangling, contents, save

SIDES = "1\n1\n2\n2\n5\n5\n"
PLY = (
    "ply\nformat ascii 1.0\nelement vertex 4\nproperty float x\nproperty float y\nproperty float z\n"
    "property float heat\nproperty uchar red\n"
    "element face 2\nproperty list uchar int vertex_indices\nproperty int label\nend_header\n"
    "0 0 0 .5 1\n1 0 0 1.5 2\n1 1 0 2 3\n0 1 1 3 4\n3 0 1 2 7\n3 0 2 3 9\n"
)


def labels(source, **reading):
    data = cocycle.load(source, **reading)
    return data.target.rank, contents(data)[3]


def run(command, status=0):
    result = CliRunner().invoke(app, command.split(), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


@pytest.mark.parametrize("saving", SAVINGS)
def test_a_file_beside_the_mesh(saving):
    save("m.seg", SAVINGS[saving](SIDES))
    assert labels(off("m.off", CUBE)) == (2, [1, 1, 2, 2, 5, 5])


def test_the_number_of_lines_says_what_is_labelled():
    mesh = off("m.off", CUBE)
    assert labels(mesh, labels=save("other.txt", "left ear\n" * 7 + "nose\n")) == (0, ["left ear"] * 7 + ["nose"])
    with pytest.raises(InputError, match=r"7 labels, but m.off has 6 faces and 8 vertices"):
        labels(mesh, labels=save("other.txt", "part\n" + SIDES))
    save("t.txt", "1\n2\n3\n" * 3)
    with pytest.raises(InputError, match="both its faces and its vertices"):
        labels(off("t.off", torus(3, 3)))
    assert [labels("t.off", target=name)[0] for name in ("face_label", "vertex_label")] == [2, 0]


@pytest.mark.parametrize(("place", "given"), [("set/shapes", None), ("set/gt", None), ("gt", "gt")])
def test_a_folder_s_labels_and_split(place, given):
    for number, name in enumerate(["test/1", "train/1", "train/2"]):
        off(f"set/shapes/{name}.off", CUBE)
        if number < 2:
            save(f"{place}/{name}.seg", f"{number}\n" * 6)
    assert labels("set", labels=given) == (2, [0] * 6 + [1] * 6 + [None] * 6)
    assert cocycle.load("set", labels=given).splits[0].test.tolist() == list(range(6))


def test_ply_properties_are_targets_and_are_features_only_if_kept():
    assert labels(save("m.ply", PLY)) == (2, [7, 9])
    assert labels("m.ply", target="heat") == (0, [0.5, 1.5, 2, 3])
    nodes = cocycle.load("m.ply", keep="heat").columns_of(0).numbers
    assert (nodes["heat"].tolist(), "red" in nodes) == ([0.5, 1.5, 2, 3], False)
    with pytest.raises(InputError, match=r"no property 'part'.*label, heat, red"):
        labels("m.ply", target="part")
    assert_survives_mangling(Path("m.ply"), lambda: cocycle.load("m.ply", keep="heat"), trials=30)


def test_a_table_may_number_the_faces():
    for name in "ab":
        off(f"set/{name}.off", CUBE)
    found = labels("set", cells=save("t.csv", "file,part,face\nb,x,0.0\na,y,5.0\n"), target="part")
    assert found == (2, [None] * 5 + ["y", "x"] + [None] * 5)
    assert labels("set", cells=save("t.csv", "vertex,mesh,part\n7,b.off,x\n"), target="part") == (
        0,
        [None] * 15 + ["x"],
    )
    with pytest.raises(InputError, match=r"line 2 has the face 6.*from 0"):
        labels("set/a.off", cells=save("t.csv", "face,part\n6,x\n"), target="part")


@pytest.mark.parametrize("form", ["zip", "gztar"])
def test_an_archive_is_its_folder(form, monkeypatch):
    for name in ("box/train/1", "box/test/2", "ring/train/3", "ring/test/4"):
        off(f"top/set/{name}.off", CUBE if "box" in name else torus(3, 3))
    save("top/__MACOSX/._set", "")
    path = Path(shutil.make_archive("set", form, "top"))
    data, folder = cocycle.load(path), cocycle.load("top/set")
    assert (contents(data), data.names.tolist()) == (contents(folder), folder.names.tolist())
    assert (contents(data)[3], data.splits[0].test.tolist()) == (["box", "box", "ring", "ring"], [0, 2])
    assert_survives_mangling(path, lambda: cocycle.load(path), trials=10)
    save("top/set/box/test/2.off", "OFF\nmany")
    with pytest.raises(InputError, match=f"{path.name}/box/test/2.off, line 2"):
        cocycle.load(shutil.make_archive("set", form, "top"))
    monkeypatch.setattr(packed, "MAX_UNPACKED", 100)
    with pytest.raises(cocycle.TooLarge):
        cocycle.load(path)


def test_an_archive_writes_nothing_outside_its_folder():
    with zipfile.ZipFile("up.zip", "w") as archive:
        archive.writestr("../m.off", "")
    with pytest.raises(InputError, match="outside the archive"):
        cocycle.load("up.zip")
    Path("link.off").symlink_to(off("m.off", CUBE))
    with tarfile.open("link.tar", "w") as archive:
        archive.add("link.off")
    with pytest.raises(InputError, match="has the link"):
        cocycle.load("link.tar")


def pear(name, rng):
    points, faces = sphere(int(rng.integers(40, 60)))
    on_stalk = points[faces][:, :, 2].mean(1) > 0.5
    points = points * (1 + 2 * points[:, 2:].clip(0) ** 4 * (0, 0, 1))
    save(f"{name}.seg", "\n".join(np.where(on_stalk, "stalk", "fruit")))
    off(f"{name}.off", (points, faces))
    return points, faces


def test_segmentation_from_files_to_a_coloured_mesh():
    rng = np.random.default_rng(0)
    points, faces = [pear(f"pears/{i}", rng) for i in range(6)][-1]
    result = cocycle.train("pears", epochs=15, depth=2, out="run")
    assert (result.metric, result.test.mean > 0.8) == ("iou", True)
    assert result.predictions.groupby("complex").split.nunique().max() == 1

    expected = result.predictions.query("complex == '5.off'")
    run("predict run pears/5.off --out one.ply")
    back = cocycle.load("one.ply", target="prediction", keep="red")
    assert (back.meshes.positions.tolist(), back.complex.cells(2)) == (points.tolist(), list(map(tuple, faces)))
    assert np.array(["fruit", "stalk"])[contents(back)[3]].tolist() == expected.prediction.tolist()
    assert pd.crosstab(back.columns_of(2).numbers["red"], back.target.labels).astype(bool).sum().tolist() == [1, 1]
    assert "already exists" in run("predict run pears/5.off --out one.ply", 2)
    assert "Name a folder" in run("predict run pears --out all.ply", 2)
    assert "never written to" in run("predict run one.ply --out one.ply --overwrite", 2)
    run("predict run pears --out all")
    assert Path("all/5.ply").read_bytes() == Path("one.ply").read_bytes()

    elsewhere = cocycle.predict("run", off("moved.off", moved((points, faces), rng)[0]))
    np.testing.assert_allclose(np.sort(elsewhere.p_stalk), np.sort(expected.p_stalk), atol=1e-4)


def test_columns_on_three_ranks_from_the_shell():
    rng, K = np.random.default_rng(0), cocycle.load(off("m.off", sphere(40))).complex
    tables = {}
    for rank, name in enumerate("abc"):
        cells = [" ".join(map(str, cell)) for cell in (K.cells(rank) if rank else K.ids[:, None])]
        tables[name] = pd.DataFrame({"id": cells, name: rng.normal(size=len(cells))})
    tables["y"] = tables["a"].rename(columns={"a": "depth"}).assign(depth=rng.normal(size=40))
    for name, table in tables.items():
        table.to_csv(f"{name}.csv", index=False)
    run("train m.off --nodes a.csv --nodes y.csv --cells b.csv --cells c.csv --target depth --epochs 2 --out run")
    model = cocycle.load_model("run")
    assert [model.columns[rank][-1] for rank in range(3)] == ["a", "b", "c"]
    run("predict run m.off --nodes a.csv --cells c.csv --cells b.csv --out p.ply")
    found = cocycle.load("p.ply", target="prediction").target
    assert found.rank == 0
    np.testing.assert_allclose(found.numbers, pd.read_csv("run/predictions.csv").prediction, atol=1e-5)
