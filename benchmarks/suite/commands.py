"""Each command on CSV files, with its results written: through the Python API, and as a process of its own."""

import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import cocycle
from benchmarks.suite import writers
from benchmarks.suite.case import Case, Peak
from benchmarks.timing import Job

EDGES = 200
DATA = "edges.csv --nodes nodes.csv"
BETWEEN = """
import os, sys
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(usage.ru_maxrss)
sys.exit(status != 0)
"""
QUICK: dict[str, Any] = {"epochs": 3, "progress": False}

COMMANDS: dict[str, tuple[str, Callable[[cocycle.Dataset], Any]]] = {
    "inspect": (f"{DATA} --target label", cocycle.inspect),
    "train": (f"{DATA} --target label --epochs 3 --out out", lambda data: cocycle.train(data, **QUICK).save("out")),
    "predict": (f"nsp {DATA} --out out/p.csv", lambda data: cocycle.predict("nsp", data).to_csv("out/p.csv")),
    "compare": (
        f"{DATA} --target label --models gcn,nsp --runs 2 --jobs 1 --epochs 3 --out out",
        lambda data: cocycle.compare(data, "gcn,nsp", runs=2, jobs=1, out="out", **QUICK),
    ),
    "audit": (f"nsp {DATA} --target label --out out", lambda data: cocycle.audit.audit("nsp", data).save("out")),
    "pretrain": (
        f"{DATA} --ignore label --epochs 1 --set width=16 --out out",
        lambda data: cocycle.pretrain(data, out="out", epochs=1, width=16, progress=False),
    ),
    "structures": (f"gauge {DATA} --out out", lambda data: cocycle.invariants("gauge", data).save("out")),
}


def from_python() -> Iterator[Case]:
    for name, (_, call) in COMMANDS.items():
        yield Case("python", name, "hubs", partial(_in_python, name, call), EDGES)


def from_the_shell() -> Iterator[Case]:
    peers = (Case("peer", "importing torch", "hubs", lambda _: partial(_process, "-c", "import torch"), EDGES),)
    for name, (words, _) in COMMANDS.items():
        yield Case("shell", name, "hubs", partial(_in_the_shell, name, words), EDGES, peers)
    yield Case("shell", "models", "hubs", partial(_in_the_shell, "models", ""), EDGES, peers)


def _in_python(name: str, call: Callable[[cocycle.Dataset], Any], edges: int) -> Job:
    given = _files_for(name, edges)
    return partial(_afresh, lambda: call(cocycle.load(**given)))


def _in_the_shell(name: str, words: str, edges: int) -> Job:
    _files_for(name, edges)
    return partial(_afresh, partial(_process, "-m", "cocycle", name, *words.split()))


def _files_for(command: str, edges: int) -> writers.Arguments:
    """The data, and the saved model that the command reads."""
    given, model = writers.labelled_csv(edges), COMMANDS.get(command, ("",))[0].partition(" ")[0]
    if model in ("nsp", "gauge"):
        _trained(model, edges).save(model, overwrite=True)
    return given


@lru_cache(None)
def _trained(model: str, edges: int) -> cocycle.Result:
    data = cocycle.load(**writers.labelled_csv(edges))
    return cocycle.train(data, model, epochs=1, progress=False, width=64 if model == "nsp" else 16)


def _afresh(job: Job) -> Any:
    shutil.rmtree("out", ignore_errors=True)
    Path("out").mkdir()
    return job()


def _process(*words: str) -> Peak:
    """It goes through a small process, because a new one inherits the peak memory of its parent."""
    done = subprocess.run([sys.executable, "-S", "-c", BETWEEN, sys.executable, *words], capture_output=True, text=True)
    if done.returncode:
        raise ChildProcessError(done.stderr)
    return Peak(int(done.stdout.split()[-1]) * 1024 / 1e6)
