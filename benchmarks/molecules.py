"""Molecules, beside Chemprop and a random forest on the same splits. Finished runs are kept in --out, and not repeated.

Chemprop needs an environment of its own, so give the path of its program. Our scores are those of validation until
--test is given. The times are those of whole commands on the last split, from the file to the saved model.
"""

import json
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from itertools import batched
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from rdkit import Chem, RDLogger
from rdkit.Chem import Descriptors, rdFingerprintGenerator
from rdkit.Chem.Scaffolds.MurckoScaffold import MurckoScaffoldSmiles
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.metrics import roc_auc_score, root_mean_squared_error
from timing import THREADS, arguments, print_table

import cocycle

SPLITS, SECONDS = 3, 600
RDLogger.DisableLog("rdApp.*")


class Case(NamedTuple):
    file: str
    targets: list[str] | slice
    metric: str
    by_scaffold: bool = False


CASES = {
    "ESOL": Case("esol.csv", ["measured log solubility in mols per litre"], "rmse"),
    "Lipophilicity": Case("lipophilicity.csv", ["exp"], "rmse"),
    "BBBP": Case("bbbp.csv", ["BBBP"], "roc_auc", by_scaffold=True),
    "Tox21": Case("tox21.csv", slice(12), "roc_auc"),
}


def split_table(name: str, seed: int) -> pd.DataFrame:
    """80/10/10, at random. Copies of a molecule, or molecules with one scaffold, stay together."""
    case = CASES[name]
    table = pd.read_csv(given.data / "molecules" / case.file).rename(columns={"SMILES": "smiles"})
    targets = case.targets if isinstance(case.targets, list) else list(table.columns[case.targets])
    molecules = table["smiles"].str.strip().map(Chem.MolFromSmiles).dropna()
    groups = molecules.map((lambda mol: MurckoScaffoldSmiles(mol=mol)) if case.by_scaffold else Chem.MolToSmiles)
    sizes = groups.value_counts().sort_index().sample(frac=1, random_state=seed)
    sizes = sizes.sort_values(key=lambda size: size <= len(groups) / 20, kind="stable")  # large groups must train
    parts = pd.cut(sizes.cumsum() / len(groups), [0, 0.8, 0.9, 1], labels=["train", "val", "test"])
    return table.loc[groups.index, targets].assign(smiles=molecules.map(Chem.MolToSmiles), split=groups.map(parts))


def targets_of(table: pd.DataFrame) -> list[str]:
    return list(table.columns.drop(["smiles", "split"]))


def tested(table: pd.DataFrame, predicted: pd.DataFrame, metric: str) -> dict[str, float]:
    """The mean over the targets."""
    truth, score = table[table["split"] == "test"], root_mean_squared_error if metric == "rmse" else roc_auc_score
    known = {name: truth[name].notna().to_numpy() for name in targets_of(table)}
    return {"test": np.mean([score(truth[name][rows], predicted[name][rows]) for name, rows in known.items()])}


def chemprop(table: pd.DataFrame, path: Path, metric: str, out: Path) -> dict[str, Any]:
    kind = "regression" if metric == "rmse" else "classification"
    command = [given.chemprop, "train", "-i", path, "-s", "smiles", "--splits-column", "split", "-t", kind, "-o", out]
    subprocess.run([*command, "--target-columns", *targets_of(table)], check=True, capture_output=True)
    return tested(table, pd.read_csv(out / "model_0" / "test_predictions.csv"), metric)


def forest(table: pd.DataFrame, path: Path, metric: str, out: Path) -> dict[str, Any]:
    """500 trees on Morgan counts and all of RDKit's descriptors."""
    morgan = rdFingerprintGenerator.GetMorganGenerator(radius=2, fpSize=2048)
    counts = np.stack([morgan.GetCountFingerprintAsNumPy(Chem.MolFromSmiles(each)) for each in table["smiles"]])
    x = np.hstack([counts, np.nan_to_num(described(table["smiles"].tolist())).clip(-1e30, 1e30)])
    predicted, test = {}, x[table["split"] == "test"]
    for name in targets_of(table):
        rows = (table["split"] == "train") & table[name].notna()
        trees = RandomForestRegressor(max_features=1 / 3) if metric == "rmse" else RandomForestClassifier()
        trees.set_params(n_estimators=500, n_jobs=THREADS, random_state=0).fit(x[rows], table[name][rows])
        predicted[name] = trees.predict(test) if metric == "rmse" else trees.predict_proba(test)[:, 1]
    return tested(table, pd.DataFrame(predicted), metric)


def ours(verb: str, table: pd.DataFrame, path: Path, metric: str, out: Path, *flags: str) -> dict[str, Any]:
    targets = [word for name in targets_of(table) for word in ("--target", name)]
    command = [sys.executable, "-m", "cocycle", verb, path, *targets, "--metric", metric, "--out", out, "--json"]
    return json.loads(subprocess.run([*command, *flags], check=True, stdout=subprocess.PIPE).stdout)


def train(*job: Any) -> dict[str, Any]:
    found = ours("train", *job)
    return {part: found[part]["mean"] for part in ("validation", "test")}


def compare(*job: Any) -> dict[str, Any]:
    found = ours("compare", *job, "--time", str(SECONDS), "--runs", "1")
    models = {each["name"]: {part: each[part]["mean"] for part in ("validation", "test")} for each in found["models"]}
    return models[found["winner"]] | {"winner": found["winner"], "models": models}


TOOLS = {tool.__name__: tool for tool in (chemprop, forest, train, compare)}


def record(tool: Callable[..., dict[str, Any]], name: str, seed: int) -> dict[str, Any]:
    folder = given.out / f"{name}-{seed}"
    if not (path := folder / f"{tool.__name__}.json").exists():
        folder.mkdir(parents=True, exist_ok=True)
        (table := split_table(name, seed)).to_csv(folder / "molecules.csv", index=False)
        started = time.perf_counter()
        found = tool(table, folder / "molecules.csv", CASES[name].metric, folder / tool.__name__)
        path.write_text(json.dumps(found | {"seconds": time.perf_counter() - started}))
    return json.loads(path.read_text())


def cell(tool: str, name: str) -> str:
    runs = pd.DataFrame([record(TOOLS[tool], name, seed) for seed in range(given.splits)])
    scores = runs.get("test" if given.test else "validation", pd.Series([np.nan]))
    return f"{scores.mean():.3f} ± {scores.std():.3f}, {runs['seconds'].iloc[-1]:.0f} s"


def described(smiles: list[str]) -> list[list[float]]:
    molecules = filter(None, map(Chem.MolFromSmiles, smiles))
    return [list(Descriptors.CalcMolDescriptors(mol, np.nan).values()) for mol in molecules]


def reading(path: Path) -> list[str]:
    """Reading, featurising and lifting, beside RDKit's parsing and descriptors on as many cores."""
    started = time.perf_counter()
    count = len(cocycle.load(path))
    between = time.perf_counter()
    with ProcessPoolExecutor(THREADS) as pool:
        list(pool.map(described, batched(pd.read_csv(path)["smiles"], 100, strict=False)))
    own, peer = between - started, time.perf_counter() - between
    return [f"{count:,}", f"{own:.0f} s", f"{peer:.0f} s", f"{own / peer:.2f}"]


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public data sets")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--chemprop", default="chemprop")
    parser.add_argument("--tools", nargs="*", default=list(TOOLS), choices=TOOLS)
    parser.add_argument("--sets", nargs="*", default=list(CASES)[:3], choices=CASES)
    parser.add_argument("--splits", type=int, default=SPLITS)
    parser.add_argument("--test", action="store_true")
    parser.add_argument("--reading", action="store_true", help="only time the reading of HIV")
    given = parser.parse_args()
    if given.reading:
        print_table(["Molecules", "cocycle", "RDKit", "Ratio"], [reading(given.data / "molecules" / "hiv.csv.gz")])
    else:
        rows = ([name, *(cell(tool, name) for tool in given.tools)] for name in given.sets)
        print_table(["Data", *given.tools], rows)
