"""Registering, loading files and entry points, and the way to a process that has none of the files."""

import inspect
import os
import shutil
import subprocess
import sys
from functools import cache, partial
from pathlib import Path
from textwrap import dedent

import cloudpickle
import numpy as np
import pytest
import scipy.sparse as sp
import torch

import cocycle
from cocycle import InputError, lift, plugins
from cocycle.catalogue import architecture, resolve


def write(name, text):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(dedent(text).lstrip())
    return path


def python(code, *path):
    """What a fresh process prints."""
    folders = [*map(str, path), *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
    env = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, folders))}
    done = subprocess.run([sys.executable, "-c", dedent(code)], capture_output=True, text=True, env=env)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


@pytest.fixture(autouse=True)
def own_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


def test_register_returns_its_argument_and_a_second_time_replaces():
    def First(): ...
    def second(): ...

    class Ranking:
        kind = "ranking"

    assert cocycle.register(First) is First and plugins.registered("model") == {"first": First}
    assert cocycle.register(name="first")(second) is second and plugins.registered("model") == {"first": second}
    assert cocycle.register(kind="task")(Ranking) is Ranking and plugins.registered("task") == {"ranking": Ranking}
    assert plugins.registered("lifting") == {}


@pytest.mark.parametrize(
    ("value", "keywords", "message"),
    [
        (len, {"name": "GCN"}, "gcn is the name of a built-in model"),
        (len, {"name": "cycles", "kind": "lifting"}, "built-in lifting"),
        (len, {"kind": "lift"}, "Did you mean 'lifting'"),
        (len, {"name": "a,b"}, "letters, digits"),
        (lambda: None, {}, "has no name"),
        (dict, {"kind": "task"}, "has no name"),
        ("mine", {}, r"name='mine'"),
        (3, {"name": "three"}, "a function or a class"),
    ],
)
def test_bad_registrations_are_refused(value, keywords, message):
    with pytest.raises(InputError, match=message):
        cocycle.register(value, **keywords)


def test_the_lists_of_built_in_names_are_complete():
    assert plugins.BUILT_IN["model"] == [entry.name for entry in cocycle.models()]
    assert plugins.BUILT_IN["lifting"] == list(lift.LIFTINGS)


def test_a_registered_lifting_has_options():
    @cocycle.register(kind="lifting")
    def rings(K: "OnlyForTypeCheckers", length: "int" = 4):
        return lift.cycles(K, length)

    square = cocycle.graph([(0, 1), (1, 2), (2, 3), (0, 3)])
    assert [lift.by_name(name)(square).count(2) for name in ("rings", "Rings:length=3")] == [1, 0]
    with pytest.raises(InputError, match="Did you mean 'length'"):
        lift.by_name("rings:lenght=3")


SIMPLE = """
import cocycle
from beside import VALUE
print("ran")

@cocycle.register
def simple():
    return VALUE
"""


def test_a_file_runs_once_until_it_changes_and_imports_its_own_siblings(capsys):
    for folder, value in (("a", 1), ("b", 2)):
        write(f"{folder}/beside.py", f"VALUE = {value}")
        for _ in range(2):
            plugins.load_file(write(f"{folder}/mine.py", SIMPLE))
        assert plugins.registered("model")["simple"]() == value
    assert capsys.readouterr().out == "ran\n" * 2
    plugins.load_file(write("b/mine.py", SIMPLE.replace("return VALUE", "return -VALUE")))
    assert plugins.registered("model")["simple"]() == -2
    plugins.load_file("a/mine.py")
    assert plugins.registered("model")["simple"]() == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "broken.py is not a file"),
        ("a = 1\nb = a / 0", "ZeroDivisionError on line 2 of broken.py"),
        ("a = 1\n\ndef f(:", "SyntaxError on line 3 of broken.py"),
        ("import json\njson.loads('{')", "JSONDecodeError on line 2 of broken.py"),
        ("raise SystemExit(2)", "SystemExit on line 1"),
        ("import cocycle\n@cocycle.register\ndef gcn(): ...", "line 2 of broken.py: gcn is the name of a built-in"),
    ],
)
def test_a_bad_file_is_explained(text, message):
    if text:
        write("broken.py", text)
    with pytest.raises(InputError, match=message):
        plugins.load_file("broken.py")


def test_all_entry_points_load_on_first_use_and_a_name_imports_nothing():
    write("site/kit-1.0.dist-info/METADATA", "Name: graph-kit\nVersion: 1.0")
    write("site/kit-1.0.dist-info/entry_points.txt", "[cocycle.plugins]\na = bad\nb = good\nbare = plain:make")
    write("site/bad.py", "1 / 0")
    write("site/good.py", "import cocycle\ncocycle.register(len, name='one')\ncocycle.register(len, name='two')")
    write("site/plain.py", "def make(): ...")
    write("site/bystander.py", "print('IMPORTED')")
    printed = python(
        """
        import sys, cocycle
        from cocycle import plugins
        cocycle.register(abs, name="two")
        assert "good" not in sys.modules
        assert plugins.registered("lifting") == {} and "good" in sys.modules and "torch" not in sys.modules
        models = plugins.registered("model")
        assert (models["one"], models["two"], plugins.origin(models["bare"])) == (len, abs, "graph-kit")
        for name in ("bystander", "bystander:f", "bystander.py"):
            try:
                cocycle.catalogue.architecture(name)
            except cocycle.InputError as error:
                print(error)
        """,
        "site",
    )
    assert "The plugin a of graph-kit failed to load. ZeroDivisionError on line 1 of bad.py" in printed
    assert printed.count("Unknown model") == 3 and "IMPORTED" not in printed


PARTS = """
from torch_geometric.nn import MessagePassing

SCALE = 0.5

class Conv(MessagePassing):
    def forward(self, x, edge_index):
        return self.propagate(edge_index, x=x)

    def message(self, x_j):
        return SCALE * x_j
"""
EVERY_KIND = """
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal
import torch
import cocycle, parts
from cocycle.catalogue import Architecture, architecture
from cocycle.scheme import *

if TYPE_CHECKING:
    from cocycle import Complex
    from torch import Tensor

Aggr = Literal["mean", "max"]
SCHEME = Scheme(Stage(Route(sn(Au(0)), Linear(y), Mean()), update=LayerNorm((1 + Scalar()) * x + relu(m[0]))))
cocycle.register(SCHEME, name="value")

@cocycle.register
def function(aggr: Aggr = "max", sigma: Function = tanh) -> Scheme:
    return Scheme(Stage(Route(Au(0), y, Mean() if aggr == "mean" else Max()), update=sigma(Linear(x, m))))

@cocycle.register
class Net(torch.nn.Module):
    last: Tensor

    def __init__(self, in_channels: int, width: int, aggr: Aggr = "mean", start: Tensor | None = None):
        super().__init__()
        self.linear, self.conv = torch.nn.Linear(in_channels, width), parts.Conv(aggr)

    def forward(self, x: Tensor, edge_index: Tensor):
        return self.conv(torch.relu(cocycle.ops.tanh(self.linear(x))), edge_index)

@cocycle.register(name="renamed")
@dataclass(frozen=True, kw_only=True)
class Own(Architecture):
    depth: int = 2
    aggr: Aggr = "mean"

    def build(self, channels, flow_channels):
        return cocycle.nn.GCN(channels[0], self.width, self.depth)

@cocycle.register
def preset(times: int = 2):
    return Own(depth=times + 1)

@cocycle.register(kind="lifting")
def rings(K: Complex, length: int = 4) -> Complex:
    return cocycle.lift.cycles(K, length)
"""


def summary(model):
    entry, options = cocycle.catalogue.resolve(model)
    K = cocycle.simplicial_complex([(0, 1, 2), (2, 3)]).with_features({0: torch.eye(4)})
    torch.manual_seed(0)
    output = cocycle.build(model, 4, width=4)(K)[0]
    return entry.name, entry.plugin, entry.digest(), options, entry(**options).hops, output.tolist()


@pytest.mark.parametrize("first_line", ["from __future__ import annotations", ""])
def test_everything_reaches_a_process_that_lacks_the_files(first_line):
    write("code/parts.py", PARTS)
    plugins.load_file(write("code/mine.py", first_line + EVERY_KIND))
    names = list(plugins.registered("model"))
    entries = [architecture(name) for name in (*names, "cwn", "nsd")]
    models = [*entries, *(entry(depth=3) if entry.name != "net" else entry() for entry in entries)]
    expected, lifting = [summary(model) for model in (*models, *names)], plugins.registered("lifting")["rings"]
    assert {entry.plugin for entry in entries} == {"mine.py", None}
    Path("models").write_bytes(cloudpickle.dumps(models))
    Path("snapshot").write_bytes(cloudpickle.dumps(plugins.snapshot()))
    shutil.rmtree("code")
    script = f"""
        import pickle, pathlib, warnings, cocycle, torch
        models = pickle.loads(pathlib.Path("models").read_bytes())
        found = [summary(model) for model in models]
        with warnings.catch_warnings(action="error"):
            cocycle.plugins.restore(pickle.loads(pathlib.Path("snapshot").read_bytes()))
        found += [summary(name) for name in {names}]
        assert cocycle.lift.by_name("rings:length=3").keywords == {{"length": 3}}
        assert cocycle.plugins.digest(cocycle.plugins.registered("lifting")["rings"]) == {plugins.digest(lifting)!r}
        pathlib.Path("found").write_bytes(pickle.dumps(found))
    """
    python(inspect.getsource(summary) + dedent(script))
    assert cloudpickle.loads(Path("found").read_bytes()) == expected


def test_a_snapshot_leaves_out_what_cannot_travel_and_changes_nothing_at_home():
    stream = (line for line in "ab")
    fine = cocycle.register(lambda: 1, name="fine")
    cocycle.register(lambda: stream, name="stuck")
    with pytest.warns(UserWarning, match="stuck cannot be sent to workers"):
        taken = plugins.snapshot()
    plugins.restore(taken)
    assert list(taken) == [("model", "fine")] and plugins.registered("model")["fine"] is fine


MODEL = """
import torch, cocycle, sizes
from cocycle.scheme import *

CALLS, SHARE = [], {"own": 0.5}
W = Weight()
UPDATE = W(x) + W(m)

class Gate(torch.nn.Module):
    power: int = 2

    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.randn(1))

    def forward(self, rows):
        return self.weight * rows**self.power

GATE = Gate()

def message():
    return Linear(Linear(y, out=sizes.hidden()))

@cocycle.register
def mine(gain: float = 1.0):
    "A model."
    CALLS.append(gain)
    return Scheme(Stage(Route(Au(0), message()), update=SHARE["own"] * Custom(GATE)(UPDATE)))
"""


def digest_of(text, folder, hidden=8):
    write(f"{folder}/sizes.py", f"def hidden(): return {hidden}")
    plugins.load_file(write(f"{folder}/{folder}.py", text))
    first = architecture("mine").digest()
    cocycle.build("mine", 2)(cocycle.graph([(0, 1)], x=[[1.0, 2], [3, 4]]))
    assert resolve(plugins.registered("model")["mine"])[0].digest() == first
    return first


@pytest.mark.parametrize(
    ("old", "new", "changes"),
    [
        ("def message():", "# A comment.\n\n\ndef message():  # Another.", False),
        ("class Gate(", "# A comment.\n\nclass Gate(", False),
        ('"A model."', '"""Other words."""', False),
        ("GATE = Gate()", "GATE = Gate()\ndef unused(): ...", False),
        ("Au(0), message()", "rn(Au(0)), message()", True),
        ("float = 1.0", "float = 2.0", True),
        ("return Linear(", "return Affine(", True),
        ("0.5", "0.50001", True),
        ("W(x) + W(m)", "W(x) + Weight()(m)", True),
        ("int = 2", "int = 3", True),
        ("self.weight * rows", "self.weight + rows", True),
    ],
)
def test_a_digest_follows_the_code_and_not_its_comments_or_its_place(old, new, changes):
    assert old in MODEL
    assert (digest_of(MODEL, "first") != digest_of(MODEL.replace(old, new), "second")) == changes


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("def f(): return dict(a=1)", "def f(): return dict(b=1)"),
        ("def f(a, b): return a - b", "def f(b, a): return a - b"),
        ("N = 1\ndef f(): return dict(n=N, aggr='add')", "N = 2\ndef f(): return dict(n=N, aggr='add')"),
        ("A = np.zeros(5000)\ndef f(): return A", "A = np.eye(1, 5000, 2500)[0]\ndef f(): return A"),
        ("C = dict(a=1)\ndef f(w): C['w'] = w", "C = dict(a=2)\ndef f(w): C['w'] = w"),
        ("K = 1\ndef f(x, i): x[i] = K", "K = 2\ndef f(x, i): x[i] = K"),
        ("A = sp.eye(3).tocsr()\ndef f(): return A", "A = 2 * sp.eye(3).tocsr()\ndef f(): return A"),
        *(
            [f"A = {value.format(size)}\ndef f(): return A" for size in (1, 2)]
            for value in (
                "torch.nn.Embedding.from_pretrained({} * torch.ones(3, 2))",
                "np.array(['a'] * 2000 + ['{}'] + ['a'] * 2000, object)",
            )
        ),
        ("f = cache(lambda: 1)", "f = cache(lambda: 2)"),
        ("f = partial(max, 1)", "f = partial(max, 2)"),
    ],
)
def test_small_edits_change_a_digest(first, second):
    def digest(code):
        exec(
            code,
            names := {"__name__": "notebook", "np": np, "sp": sp, "torch": torch, "cache": cache, "partial": partial},
        )
        return plugins.digest(names["f"])

    assert digest(first) == digest(first) != digest(second)


def test_annotations_do_not_tie_a_digest_to_line_numbers_or_to_being_sent():
    code = "class Options:\n    size: int = 3\ndef f(): return Options.size\ncocycle.register(f, kind='lifting')"
    found = set()
    for first_lines in ("import cocycle\n", "import cocycle\n# A comment.\n"):
        plugins.load_file(write("mine.py", first_lines + code))
        found.add(plugins.digest(f := plugins.registered("lifting")["f"]))
        plugins.pickle_by_value(f)
        found.add(plugins.digest(f))
    assert len(found) == 1


def test_a_digest_follows_the_modules_beside_a_file():
    assert digest_of(MODEL, "first") != digest_of(MODEL, "second", hidden=9)
