"""A short command spends most of its time on imports, so each heavy one must be needed."""

import subprocess
import sys
from pathlib import Path

STORED = Path(__file__).parents[1] / "stored" / "format-1"
NOT_FOR_PREDICTING = {
    *("jinja2", "loky", "matplotlib", "networkx", "openpyxl", "optuna", "ray", "rich", "sklearn", "sympy", "triton"),
    *("scipy.cluster", "scipy.optimize", "scipy.spatial", "scipy.special", "scipy.stats"),
    *("torch._dynamo", "torch_geometric"),
    *("cocycle.audit", "cocycle.challenge", "cocycle.report", "cocycle.catalogue.survey"),
    *("cocycle.training.evaluate", "cocycle.training.pretraining.pretrain"),
}
LIST_MODULES = """
import sys
from cocycle.cli import app
app(sys.argv[1:], standalone_mode=False)
print(*sys.modules)
"""


def test_predict_imports_only_what_it_needs():
    words = ["predict", STORED / "nsp", STORED / "edges.csv", "--nodes", STORED / "nodes.csv", "--out=p.csv"]
    done = subprocess.run([sys.executable, "-c", LIST_MODULES, *words], capture_output=True, text=True, check=True)
    imported = set(done.stdout.split())
    assert Path("p.csv").exists() and "cocycle.sheaf" in imported
    assert not imported & NOT_FOR_PREDICTING
