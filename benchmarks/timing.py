"""What the benchmarks share: one definition of a training step, and of how to time it."""

import argparse
import ctypes
import re
import statistics
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import torch

from cocycle import ops

THREADS = 2
WIDTH = 64

Job = Callable[[], object]


def arguments(description: str | None) -> argparse.ArgumentParser:
    torch.set_num_threads(min(THREADS, torch.get_num_threads()))
    torch.manual_seed(0)
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--root", type=Path, help="where the named data sets are kept")
    return parser


def training_step(model: torch.nn.Module, forward: Callable[[torch.nn.Module], Any]) -> Job:
    """Forward, a mean-square loss, backward and Adam. ``forward`` may also return the model's own loss."""
    optimizer = torch.optim.Adam(model.parameters())

    def outputs() -> tuple[torch.Tensor, ...]:
        made = forward(model)
        return made if isinstance(made, tuple) else (made,)

    with torch.no_grad():
        target = torch.randn_like(outputs()[0])

    def step() -> None:
        optimizer.zero_grad()
        output, *own_loss = outputs()
        sum(own_loss, torch.nn.functional.mse_loss(output, target)).backward()
        optimizer.step()

    return step


def medians(jobs: Mapping[str, Job], rounds: int, warm_up: int = 2) -> dict[str, float]:
    """Seconds per job. The jobs take turns, so that drift in the machine affects all alike."""
    seconds: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(warm_up + rounds):
        for name, job in jobs.items():
            started = time.perf_counter()
            job()
            seconds[name].append(time.perf_counter() - started)
    return {name: statistics.median(times[warm_up:]) for name, times in seconds.items()}


def memory_rise(job: Job) -> tuple[Any, float]:
    """What a job makes, and by how many MB it raises the resident set at most. It needs Linux."""

    def resident(field: str) -> float:
        return int(re.findall(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6

    ops.release_memory()
    ctypes.CDLL(None).malloc_trim(0)  # or the job would reuse freed memory unseen
    Path("/proc/self/clear_refs").write_text("5")
    before = resident("VmRSS")
    return job(), max(resident("VmHWM") - before, 0)


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    for row in chain([header, ["---"] * len(header)], rows):
        print("| " + " | ".join(row) + " |", flush=True)
