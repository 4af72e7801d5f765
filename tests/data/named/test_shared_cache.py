import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import cocycle
from cocycle.data.named.generated import Graphs, cached

TU = {"A": "1, 2\n2, 1\n3, 4\n4, 3\n", "graph_indicator": "1\n1\n2\n2\n", "graph_labels": "0\n1\n"}


def thrice_at_once(function):
    with ThreadPoolExecutor(3) as pool:
        return list(pool.map(lambda _: function(), range(3)))


@pytest.fixture
def downloads(monkeypatch):
    """Stands in for PyG, which writes each file in place, and skips those that exist."""
    made = []

    def download(root, name):
        made.append(name)
        Path(root, name, "raw").mkdir(parents=True, exist_ok=True)
        for part, text in TU.items():
            if not (path := Path(root, name, "raw", f"{name}_{part}.txt")).exists():
                path.write_text(text[:2])
                time.sleep(0.05)
                if made == ["killed"]:
                    raise KeyboardInterrupt
                path.write_text(text)

    monkeypatch.setattr("torch_geometric.datasets.TUDataset", download)
    return made


def test_a_data_set_is_downloaded_once_and_never_read_in_part(downloads):
    found = thrice_at_once(lambda: cocycle.load("tu:pairs", root="root").complex)
    assert downloads == ["pairs"] and {(len(K), K.count(1)) for K in found} == {(2, 2)}


def test_a_killed_download_starts_again(downloads, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("shutil.rmtree", lambda *_, **__: None)  # a killed process tidies nothing
        cocycle.load("tu:killed", root="root")
    assert cocycle.load("tu:killed", root="root").complex.count(1) == 2


def test_a_family_is_generated_once():
    made = []

    def generate():
        made.append(time.sleep(0.1))
        return Graphs(np.ones((2, 1), np.float32), np.array([[0, 1]]), np.array([2]), np.zeros(2, np.int64))

    found = thrice_at_once(lambda: cached(Path("root"), "pair", 1, "1.0", generate))
    assert len(made) == 1 and all(graphs.edges.tolist() == [[0, 1]] for graphs in found)


def test_a_root_that_cannot_be_written_is_named():
    Path("root").write_text("a file")
    with pytest.raises(cocycle.InputError, match="Choose another `root=`"):
        cocycle.load("triangles:regular", root="root")
