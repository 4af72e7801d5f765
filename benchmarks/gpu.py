"""Check the kernels and every model on a GPU, time them against plain PyTorch, and print a report."""

import os
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np
import torch
import triton
from timing import WIDTH, Job, arguments, medians, print_table, training_step

import cocycle
from cocycle import ops
from cocycle.challenge.entry import Entry
from cocycle.challenge.families import Families
from cocycle.challenge.protocol import COMMUNITIES, OFFICIAL, SEEDS, RunId
from cocycle.challenge.runs import ChallengeSpec
from cocycle.training.callbacks import Monitor

REPOSITORY = Path(__file__).resolve().parents[1]
SETTING = "h_mid__d_hi__pl_lo"
FAMILIES = {"diagonal": 3, "orthogonal": 2, "general": 3}
NSP_AIM, EPOCH_AIM = 3.0, 1.0  # times as fast as plain PyTorch, and seconds


class Scale(NamedTuple):
    nodes: int
    frames: tuple[int, int, int]
    batch: int
    rounds: int
    graphs: int
    gauge: dict[str, int]


FULL = Scale(200_000, (2500, 16, 128), batch=16, rounds=15, graphs=OFFICIAL.graphs, gauge={})
TINY = Scale(12, (12, 2, 4), batch=1, rounds=1, graphs=10, gauge={"width": 2, "depth": 1, "gated_steps": 0})


def graph_with_hubs(nodes: int) -> cocycle.Complex:
    """Up to ten edges a node. The first nodes take far more than their share."""
    ends = (nodes * np.random.default_rng(0).random((10 * nodes, 2)) ** [1, 3]).astype(np.int64)
    return cocycle.graph(ends, nodes=nodes)


def primitives(scale: Scale, device: torch.device) -> Iterator[tuple[str, Job]]:
    """Each forward and backward."""

    def job(function, *shapes: tuple[int, ...]) -> Job:
        inputs = [torch.randn(shape, device=device, requires_grad=True) for shape in shapes]

        def run() -> None:
            made = function(*inputs)
            results = made if isinstance(made, tuple) else (made,)
            torch.autograd.grad(results, inputs, [result.detach() for result in results])

        return run

    arcs, few = graph_with_hubs(scale.nodes).arcs, graph_with_hubs(scale.frames[0]).arcs
    n, e, (m, r, d) = scale.nodes, arcs.entries, scale.frames
    yield "product, numbers", job(partial(ops.product, arcs), (e,), (n, 64))
    for kind, block in (("diagonal", (3,)), ("full", (3, 3))):
        yield f"product, {kind}", job(partial(ops.product, arcs), (e, *block), (n, 66), (n, *block))
        yield f"whiten, {kind}", job(partial(ops.whiten, arcs, shift=1), (e, *block))
        yield f"laplacian_blocks, {kind}", job(partial(ops.laplacian_blocks, arcs), (e, *block))
    yield "pair_sum", job(partial(ops.pair_sum, arcs), (n, 9), (n, 9))
    yield "pair_dot", job(partial(ops.pair_dot, arcs), (n, 4, 16), (n, 4, 16))
    yield "softmax", job(partial(ops.softmax, arcs), (e, 4))
    yield "maximum", job(partial(ops.maximum, arcs), (e, 16))
    yield "relu_sum", job(partial(ops.relu_sum, arcs, torch.ones(e, device=device)), (n, 64), (n, 64))
    yield "elu_step", job(lambda drive, x, before: ops.elu_step(drive, 0.25, x, before=before), *[(n, 3, 22)] * 3)
    yield "orthonormalize", job(ops.orthonormalize, (m, r, d))
    yield "blend", job(partial(ops.blend, few, share=0.01, temperature=1), (m, r, d))
    yield "head_residuals", job(partial(ops.head_residuals, few), (few.entries, r), (m, d), (r, d, d), (r, d))


def nsp_steps(scale: Scale, device: torch.device, root: Path | None) -> Iterator[tuple[str, Job]]:
    family = cocycle.load(f"universe:{SETTING}:graphs={scale.graphs}", root=root).complex
    for K in (family[: scale.batch], graph_with_hubs(scale.nodes)):
        K = K.with_features({0: torch.randn(K.count(0), WIDTH)}).to(device)
        for maps, stalk in FAMILIES.items():
            model = cocycle.build("nsp", WIDTH, maps=maps, stalk=stalk, depth=2, dropout=0.1).to(device)
            step = training_step(model, lambda model, K=K: model(K)[0])
            yield f"{maps}, {K.count(0):,} nodes, {K.arcs.entries:,} arcs", step


def compared(jobs: Iterator[tuple[str, Job]], scale: Scale, device: torch.device) -> Iterator[list[str]]:
    """A failure is reported in its row, so that one run shows all that is wrong."""

    def finish(job: Job, path) -> None:
        with path():
            job()
        if device.type == "cuda":
            torch.cuda.synchronize()

    for name, job in jobs:
        paths = {"plain": partial(finish, job, ops.plain_torch), "triton": partial(finish, job, ops.triton_kernels)}
        try:
            plain, fast = medians(paths, scale.rounds, warm_up=min(scale.rounds - 1, 2)).values()
            yield [name, f"{1000 * plain:.2f} ms", f"{1000 * fast:.2f} ms", f"{plain / fast:.1f}"]
        except Exception as error:
            yield [name, "", "", f"FAILED: {error!r:.200}"]


def gauge_epochs(scale: Scale, device: torch.device, root: Path | None) -> Iterator[list[str]]:
    """The first epoch compiles and warms up, and is left out."""
    for name, path, epochs in (("Triton", ops.triton_kernels, 2 + scale.rounds // 5), ("plain", ops.plain_torch, 2)):
        protocol = replace(OFFICIAL, graphs=scale.graphs, recipe=replace(OFFICIAL.recipe, epochs=epochs))
        families = Families(Entry.of("gauge", "submission", **scale.gauge), protocol, root)
        spec = ChallengeSpec(RunId(COMMUNITIES, SETTING, SEEDS[0]), families.entry, protocol.recipe, str(device))
        with path():
            _, history, diverged = spec.trained(families.development(SETTING), Monitor())
        seconds = [epoch.training_seconds for epoch in history.epochs[1:]]
        yield [name, "FAILED: diverged" if diverged else f"{median(seconds):.2f} s"]


def conforms() -> bool:
    """In a process of its own, because an illegal access spoils a CUDA context for good."""
    command = [sys.executable, "-m", "pytest", "-q", "--tb=line", "--disable-warnings", "tests/ops/test_conformance.py"]
    done = subprocess.run([*command, "-k", "not numba and not interpreter"], cwd=REPOSITORY, capture_output=True)
    print("```", *(done.stdout + done.stderr).decode().splitlines()[-40:], "```", sep="\n", flush=True)
    return done.returncode == 0


def compile_all() -> None:
    sys.path.append(str(REPOSITORY))
    from tests.ops.cases import CASES
    from tests.ops.cubins import compiled

    cases = [case for case in CASES.values() if case.kernel in ops.cuda.KERNELS]
    for dtype in (torch.float32, torch.float64):
        binaries = compiled(cases, dtype)
        print(f"Triton {triton.__version__}, {dtype}: {len(binaries)} cubins of {len(set(binaries.values()))} kernels")


def report(scale: Scale, device: torch.device, root: Path | None) -> bool:
    card = torch.cuda.get_device_name() if device.type == "cuda" else "Triton's interpreter (the times mean nothing)"
    print(f"# {card}\n\ncocycle {version('cocycle')}, torch {torch.__version__}, Triton {triton.__version__}")
    print("\n## Conformance of the primitives and of every model\n", flush=True)
    passed, columns = conforms(), ["Plain", "Triton", "Ratio"]
    for title, header, rows in (
        ("Primitives, forward and backward", columns, compared(primitives(scale, device), scale, device)),
        (f"A step of nsp (aim: {NSP_AIM:g})", columns, compared(nsp_steps(scale, device, root), scale, device)),
        (f"An epoch of GAUGE on {SETTING} (aim: {EPOCH_AIM:g} s)", ["Training"], gauge_epochs(scale, device, root)),
    ):
        print(f"\n## {title}\n", flush=True)
        print_table(["", *header], table := list(rows))
        passed &= not any(row[-1].startswith("FAILED") for row in table)
    print("\nAll checks passed." if passed else "\nSome checks FAILED.")
    return passed


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--compile", action="store_true", help="only compile every case for sm_90; needs no GPU")
    given, interpreting = parser.parse_args(), os.environ.get("TRITON_INTERPRET") == "1"
    if given.compile and not interpreting:
        compile_all()
    elif not given.compile and (interpreting or torch.cuda.is_available()):
        sys.exit(
            not report(TINY if interpreting else FULL, torch.device("cpu" if interpreting else "cuda"), given.root)
        )
    else:
        parser.error(
            "Run it on a GPU. Without one, either use --compile or set TRITON_INTERPRET=1 for a tiny rehearsal."
        )
