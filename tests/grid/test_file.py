import re
import tomllib
from collections import Counter
from pathlib import Path

import pytest
from typer.testing import CliRunner

import cocycle
from cocycle.cli import app
from cocycle.grid.file import read_grid

GUIDE = Path(__file__).parents[2] / "docs/benchmark.md"
FIRST, SECOND = re.findall(r"```toml\n(.*?)```", GUIDE.read_text("utf-8"), re.DOTALL)
SOUND = '{ path = "edges.csv", nodes = "nodes.csv", target = "label" }'


def then(entry):
    return {"data": f'[{SOUND}, {{ name = "last", {entry} }}]'}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"run": "2"}, "Did you mean 'runs'"),
        ({"epochs": "2"}, "options = { epochs = ... }"),
        ({"runs": '"2"'}, "must be a whole number"),
        ({"runs": "true"}, "must be a whole number"),
        ({"runs": "2 3"}, "not valid TOML"),
        ({"split": '"50/50"'}, "three shares"),
        ({"tune": "-1"}, "from 0 to"),
        ({"task": '"links"'}, "Did you mean 'link'"),
        ({"metric": '"acuracy"'}, "Did you mean 'accuracy'"),
        ({"group_duplicates": '"no"'}, "true or false"),
        ({"plugins": '["mine.py"]'}, "mine.py is not a file"),
        ({"options": "{ widht = 8 }"}, "Did you mean 'width'"),
        ({"options": "{ depth = [2, 0] }"}, "depth is 0"),
        ({"options": "{ depth = true }"}, "must be a number"),
        ({"options": "[1]"}, "must be a table"),
        ({"models": "[]"}, "at least one"),
        ({"models": "[3]"}, "model 3"),
        ({"models": '["gcn", "cwnn"]'}, "Did you mean 'cwn'"),
        ({"models": "[{ depth = 2 }]"}, "has no name"),
        ({"models": '[{ name = "gcn", lifts = "khop" }]'}, "Did you mean 'lift'"),
        ({"models": '[{ name = "gcn", stalk = 2 }]'}, "Unknown option 'stalk'"),
        ({"models": '[{ name = "cwn", lift = ["cycles", "clique"] }]'}, "Did you mean 'cliques'"),
        ({"models": '[{ name = "hnhn", lift = "knn:kk=2" }]'}, "Did you mean 'k'"),
        ({"models": '["gcn", { name = "mlp", label = "gcn" }]'}, "both called gcn"),
        ({"data": f"[{SOUND}, {SOUND}]"}, "listed twice"),
        (then('nodes = "nodes.csv"'), "has no path"),
        (then('path = "edges.csv", node = "nodes.csv"'), "Did you mean 'nodes'"),
        (then('path = "edges.csv", nodes = 3'), "a path in quotes"),
        (then('path = "edge.csv"'), "edge.csv"),
        (then('path = "edges.csv", nodes = "nodes.csv", target = "lable"'), "'label'"),
        (
            then('path = "edges.csv"'),
            "In data 'last': edges.csv has no labels to learn from. Name their column with 'target'",
        ),
    ],
)
def test_a_mistake_is_refused_before_anything_trains(study, fits, change, message):
    keys = {"data": f"[{SOUND}]", "models": '["gcn"]'} | change
    (study / "grid.toml").write_text("".join(f"{key} = {value}\n" for key, value in keys.items()))
    result = CliRunner().invoke(app, ["benchmark", "study/grid.toml", "--out", "out", "--jobs", "1"])
    assert result.exit_code == 2 and message in result.stderr, result.output
    assert not fits and not Path("out").exists()


def test_the_guides_second_grid_has_the_rows_that_it_says():
    Path("grid.toml").write_text("\ufeff" + SECOND, encoding="utf-8", newline="\r\n")  # as Notepad saves it
    nci1, minesweeper = read_grid("grid.toml")
    survey, gins = nci1.rows[:-4], nci1.rows[-4:]
    assert len({row.label for row in survey}) == 58
    assert all(row.candidate.options == {"width": 32, "trunk": True} for row in survey)
    choices = {(row.label, row.candidate.options["depth"], row.candidate.options["lr"]) for row in gins}
    assert choices == {("GIN", depth, lr) for depth in (3, 5) for lr in (0.01, 0.003)}
    assert [row.candidate.options for row in minesweeper.rows] == [{"width": 32, "epochs": 200}] * 2
    assert minesweeper.splitting.takes_stored and not (nci1.splitting.takes_stored or nci1.splitting.group_duplicates)


def test_the_nearest_setting_wins_and_shared_options_multiply_only_models_that_have_them():
    grid = {"models": [{"name": "gcn", "width": 4}, "nsd", "trees"], "options": {"width": 16, "stalk": [2, 3]}}
    (entry,) = read_grid(grid | {"runs": 3, "data": {"path": "tu:MUTAG", "folds": 4, "options": {"width": 8}}})
    assert [row.candidate.options for row in entry.rows] == [
        {"width": 4},
        {"width": 8, "stalk": 2},
        {"width": 8, "stalk": 3},
        {},
    ]
    assert (entry.splitting.runs, entry.splitting.folds) == (None, 4)


def test_the_guides_first_grid_runs(study, real_data, monkeypatch):
    monkeypatch.chdir(study)
    grid = tomllib.loads(FIRST) | {"root": real_data, "runs": 1, "options": {"epochs": 1, "width": 8, "depth": 1}}
    table = cocycle.benchmark(grid, jobs=1, progress=False).results
    assert Counter(table["data"]) == {"tu:MUTAG": 5, "planetoid:Cora": 5, "edges.csv": 5}
    needs_numbers = (table["data"] == "tu:MUTAG") & (table["lift"] == "knn:k=5")
    assert table["test"][~needs_numbers].between(0, 1).all()
