"""Where a model's training step spends its time: each kernel's time, and the arrays that it takes and gives."""

import pkgutil
import statistics
import time
from collections import Counter
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np
import torch
from timing import WIDTH, arguments, print_table, training_step
from torch_geometric.nn import GCN

import cocycle
from cocycle.ops import cpu
from cocycle.options import assignments

seconds: Counter[str] = Counter()
moved: Counter[str] = Counter()


def counted(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    def call(setting: Any, *given: Any) -> Any:
        stage = f"{name}, after {setting[0]}" if name == "linear" and setting[0] else name
        started = clock()
        made = function(setting, *given)
        seconds[stage] += clock() - started
        moved[stage] += sum({id(x): x.nbytes for x in (*given, *made) if isinstance(x, np.ndarray)}.values())
        return made

    return call


def count_kernels() -> None:
    for found in pkgutil.iter_modules(cpu.__path__):
        module = import_module(f"{cpu.__name__}.{found.name}")
        if hasattr(module, "backward"):
            module.forward, module.backward = (counted(found.name, way) for way in (module.forward, module.backward))


def one_round() -> dict[str, float]:
    seconds.clear(), moved.clear()
    started = clock()
    baseline()
    between = clock()
    step()
    whole = clock() - between
    return {**seconds, "PyTorch and Python": whole - seconds.total(), "all": whole, "GCN": between - started}


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--model", default="gauge")
    parser.add_argument("--set", nargs="+", default=[], metavar="KEY=VALUE")
    parser.add_argument("--data", default="universe:h_mid__d_lo__pl_hi:graphs=16")
    parser.add_argument("--cpu", action="store_true", help="measure processor time on one thread, for a busy machine")
    given = parser.parse_args()
    clock = time.process_time if given.cpu else time.perf_counter
    torch.set_num_threads(1 if given.cpu else torch.get_num_threads())
    K = cocycle.load(given.data, root=given.root).complex
    K = K.with_features({0: torch.randn(K.count(0), WIDTH)})
    data, options = cocycle.to_pyg(K), {"depth": 2, "dropout": 0.1} | assignments(given.set)
    baseline = training_step(GCN(WIDTH, WIDTH, 2, dropout=0.1), lambda model: model(data.x, data.edge_index))
    step = training_step(cocycle.build(given.model, WIDTH, **options), lambda model: model(K)[0])
    count_kernels()
    rounds = [one_round() for _ in range(13)][2:]
    median = {stage: statistics.median(each[stage] for each in rounds) for stage in rounds[0]}
    unit = median.pop("GCN")
    rows = (
        [
            stage,
            f"{1000 * s:.1f}",
            f"{s / median['all']:.0%}",
            f"{s / unit:.2f}",
            f"{moved[stage] / 1e6:.0f}" * (stage in moved),
        ]
        for stage, s in median.items()
    )
    print_table(["Stage", "ms", "Shard", "GCN steps", "MB"], rows)
