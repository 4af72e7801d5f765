import argparse
import tempfile
from functools import partial
from pathlib import Path

import torch

from benchmarks import suite
from benchmarks.suite import ranking, runner
from benchmarks.suite.cases import PARTS, chosen
from benchmarks.timing import THREADS


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.suite", description=suite.__doc__)
    parser.add_argument("--part", nargs="+", default=[*PARTS], choices=PARTS)
    parser.add_argument("--name", nargs="+", default=["*"], help="only these; * and ? are wildcards")
    parser.add_argument("--input", nargs="+", default=["*"], help="only these, such as hubs, dense, tiny or wide")
    parser.add_argument("--scale", type=float, default=1, help="multiply all sizes")
    parser.add_argument("--cpu", action="store_true", help="measure processor time on one thread, for a busy machine")
    parser.add_argument("--out", type=Path, help="keep the measurements in this file, and go on from those in it")
    parser.add_argument("--limit", type=float, default=12, help="the most processor seconds for one measurement")
    parser.add_argument("--memory", type=float, default=12, help="the most GB")
    parser.add_argument(
        "--all", action="store_true", help="list every case, and not only the ten widest gaps of a part"
    )
    given = parser.parse_args()
    threads = 1 if given.cpu else min(THREADS, torch.get_num_threads())
    listing = partial(chosen, given.part, given.name, given.input)
    cases = listing()
    if not cases:
        parser.error("no case has such a name and input")
    with tempfile.TemporaryDirectory() as folder:
        method = runner.Method(given.scale, threads, given.cpu, given.limit, given.memory, Path(folder))
        store = runner.MeasurementStore(given.out or Path(folder, "measurements.jsonl"), method)
        runner.run(cases, listing, store)
        ranking.report(cases, store, most=None if given.all else 10)


if __name__ == "__main__":
    main()
