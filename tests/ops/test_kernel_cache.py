"""Each process imports a small package of kernels, and reports its answer and how often it compiled."""

import os
import subprocess
import sys
from pathlib import Path

import numba
import pytest
from numba.core import caching

from cocycle.ops import kernel_cache

KERNELS = """
import sys, time, types, numba
sys.modules["cocycle.ops"] = ops = types.ModuleType("ops")  # spares each process the import of PyTorch
ops.__path__ = [{ops!r}]
from cocycle.ops.kernel_cache import keep_on_disk

def compiled(function):
    keep_on_disk(kernel := numba.njit(function))
    return kernel
"""
MAIN = """
import sys, time
from numba.core.caching import IndexDataCacheFile as Files
from loops.outer import outer

def slowly(self, names, save=Files._save_index):
    time.sleep(0.3 * ("slowly" in sys.argv))  # so that unguarded writers would choose the same name
    save(self, names)

Files._save_index = slowly
print("ready", flush=True)
sys.stdin.read()
print([outer(eval(x)) for x in sys.argv[1].split()], sum(outer.stats.cache_misses.values()))
"""


@pytest.fixture(autouse=True)
def package(seeded_scratch_folder, monkeypatch):
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    Path("loops").mkdir()
    Path("main.py").write_text(MAIN)
    Path("loops/__init__.py").write_text(KERNELS.format(ops=str(Path(kernel_cache.__file__).parent)))
    Path("loops/outer.py").write_text(
        "from loops import compiled\nfrom loops.inner import inner\nfrom loops.sizes import STEP\n"
        "@compiled\ndef outer(x): return inner(x) + STEP"
    )
    write_helpers(2, 0)


def write_helpers(factor, step):
    Path("loops/inner.py").write_text(f"from loops import compiled\n@compiled\ndef inner(x): return {factor} * x")
    Path("loops/sizes.py").write_text(f"STEP = {step}")


def at_once(*calls, how=""):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    processes = [subprocess.Popen([sys.executable, "main.py", call, how], **pipes) for call in calls]
    assert all(process.stdout.readline() == "ready\n" for process in processes)
    for process in processes:
        process.stdin.close()
    answers = [process.stdout.read().strip() for process in processes]
    assert not any(process.wait() for process in processes)
    return answers


def test_processes_compile_each_signature_once_and_keep_them_apart():
    assert sorted(at_once("3", "3", "0.25", how="slowly")) == ["[0.5] 1", "[6] 0", "[6] 1"]
    assert at_once("3 0.25") == ["[6, 0.5] 0"]


def test_a_changed_helper_or_constant_is_noticed_and_damage_is_mended():
    assert at_once("3") == ["[6] 1"] and at_once("3") == ["[6] 0"]
    write_helpers(5, 0)
    assert at_once("3") == ["[15] 1"]
    write_helpers(5, 1)
    assert at_once("3") == ["[16] 1"]
    next(Path("loops/__pycache__").glob("outer*.nbi")).write_bytes(b"")
    assert at_once("3") == ["[16] 1"]
    os.utime("loops/inner.py")
    assert at_once("3") == ["[16] 0"]


@pytest.mark.parametrize(
    ("broken", "name"), [(caching._CacheLocator, "ensure_cache_path"), (caching.IndexDataCacheFile, "_save_data")]
)
def test_kernels_run_with_nowhere_to_write(broken, name, monkeypatch):
    def refuse(*_):
        raise OSError("read-only, or full")

    monkeypatch.setattr(numba.config, "CACHE_DIR", str(Path("cache").absolute()))
    monkeypatch.setattr(broken, name, refuse)
    kernel = numba.njit(lambda x: x + 1)
    kernel_cache.keep_on_disk(kernel)
    assert kernel(1) == 2 and not list(Path().rglob("*.nbi"))
