"""The accuracy of `compare` and of default `train`, with no tuning. Finished parts are kept in --out, and not repeated.

Only validation scores are shown until --test is given.
"""

import json
import shutil
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from timing import arguments, print_table

import cocycle
from cocycle.data import Split
from cocycle.training.leaderboard import Difference

RUNS, SECONDS = 3, 300


class Case(NamedTuple):
    load: Callable[[], cocycle.Dataset]
    options: dict[str, Any] = {}  # noqa: RUF012


def named(name: str, folder: str) -> cocycle.Dataset:
    if not (root := given.out / "data" / folder).exists():  # PyG writes beside its files
        shutil.copytree(given.data / folder, root, copy_function=shutil.copyfile)
        for inner in (root, *root.rglob("*")):
            inner.chmod(0o755)
    return cocycle.load(name, root=root.parent)


def table(folder: str, edges: str, nodes: str, **reading: Any) -> cocycle.Dataset:
    """Every fifth row tests and the next validates, as for the figures of plain LightGBM. The runs differ in seed."""
    data = cocycle.load(
        given.data / "tabular" / folder / edges, nodes=given.data / "tabular" / folder / nodes, **reading
    )
    place, known = np.arange(data.count(0)) % 5, data.target.known
    return replace(data, splits=(Split.of(known & (place > 1), known & (place == 1), known & (place == 0)),))


def twitch(folder: str) -> cocycle.Dataset:
    return table(folder, "edges.csv.gz", "target.csv", target="partner", node_id="new_id", ignore="id")


CASES = {
    "Minesweeper": Case(lambda: named("heterophilous:Minesweeper", "heterophilous"), {"labels": False}),
    "Tolokers": Case(lambda: named("heterophilous:Tolokers", "heterophilous")),
    "Cora": Case(lambda: named("planetoid:Cora", "planetoid")),
    "Actor": Case(lambda: named("actor", "actor")),
    "Filtered Chameleon": Case(
        lambda: cocycle.load(given.data / "heterophilous/chameleon_filtered/raw/chameleon_filtered.npz")
    ),
    "Photo": Case(lambda: cocycle.load(given.data / "amazon/photo.npz", directed=False)),
    "Computers": Case(lambda: cocycle.load(given.data / "amazon/computers.npz", directed=False)),
    "Twitch DE": Case(lambda: twitch("twitch-de"), {"metric": "average_precision"}),
    "US counties": Case(
        lambda: table("us-county", "edges.csv", "nodes.csv", target="UnemploymentRate"), {"metric": "r2"}
    ),
    "Twitch ES": Case(lambda: twitch("twitch-es"), {"metric": "average_precision"}),
    "Tolokers, raw columns": Case(lambda: table("tolokers", "edges.csv.gz", "nodes.tsv", target="banned")),
    "Directed Chameleon": Case(lambda: cocycle.load(given.data / "directed/chameleon_directed.npz")),
}
COMPARED = [*list(CASES)[:9], "Directed Chameleon"]
TRAINED = ["Minesweeper", "Tolokers, raw columns", "Twitch DE", "Twitch ES", "US counties"]


def compared(name: str, folder: Path) -> dict[str, Any]:
    found = cocycle.compare(CASES[name].load(), time=RUNS * SECONDS, runs=RUNS, out=folder, **CASES[name].options)
    models = {model.name: model for model in found.models}
    plain = [model for model in found.models if model.architecture.on_trunk and not model.architecture.has_sheaf]
    lead = Difference.between(models["deep_nsd"].test, plain[0].test)
    return found.to_dict() | {"rival": plain[0].name, "sheaf_lead": lead.to_dict()}


def trained(name: str, folder: Path) -> dict[str, Any]:
    found = cocycle.train(CASES[name].load(), runs=RUNS, out=folder, **CASES[name].options)
    return found.to_dict() | {"lead": Difference.between(found.test, found.baselines["trees"]).to_dict()}


def record(job: Callable[[str, Path], dict[str, Any]], name: str) -> dict[str, Any]:
    folder = given.out / job.__name__ / name.lower().replace(",", "").replace(" ", "-")
    if not (path := folder.with_suffix(".json")).exists():
        started = time.perf_counter()
        found = job(name, folder)
        path.write_text(json.dumps(found | {"seconds": (time.perf_counter() - started) / RUNS}))
    return json.loads(path.read_text())


def percent(score: dict[str, Any], sign: str = "") -> str:
    return f"{100 * score['mean']:{sign}.1f} ± {100 * (score['interval'][1] - score['mean']):.1f}"


def comparison_row(name: str, found: dict[str, Any]) -> list[str]:
    models = {model["name"]: model for model in found["models"]}
    scores = (percent(models[each][part]) if each in models else "" for each in (found["winner"], "ensemble", "trees"))
    return [name, f"`{found['winner']}`", *scores, f"{found['seconds']:.0f}"]


def sheaf_row(name: str, found: dict[str, Any]) -> list[str]:
    scores = {model["name"]: percent(model["test"]) for model in found["models"]}
    rival = f"`{found['rival']}` {scores[found['rival']]}"
    return [name, scores["deep_nsd"], rival, percent(found["sheaf_lead"], "+")]


def default_row(name: str, found: dict[str, Any]) -> list[str]:
    trees = [percent(found["baselines"]["trees"]), percent(found["lead"], "+")] if given.test else ["", ""]
    return [name, f"`{found['model']}`", percent(found[part]), *trees, f"{found['seconds']:.0f}"]


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public data sets")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--compare", nargs="*", default=COMPARED, choices=CASES, metavar="NAME")
    parser.add_argument("--train", nargs="*", default=TRAINED, choices=CASES, metavar="NAME")
    parser.add_argument("--test", action="store_true")
    given = parser.parse_args()
    part = "test" if given.test else "validation"
    comparisons = {name: record(compared, name) for name in given.compare}
    defaults = {name: record(trained, name) for name in given.train}
    header = ["Data", "Winner", f"Its {part} score", "`ensemble`", "`trees`", "Seconds a split"]
    print_table(header, (comparison_row(*each) for each in comparisons.items()))
    if given.test:
        header = ["Data", "`nsd` in the trunk", "The same trunk, no sheaf", "Lead of the sheaf"]
        print_table(header, (sheaf_row(*each) for each in comparisons.items()))
    header = ["Data", "Default model", f"Its {part} score", "`trees`", "Lead", "Seconds a split"]
    print_table(header, (default_row(*each) for each in defaults.items()))
