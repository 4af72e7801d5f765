import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace
from html import unescape
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from typer.testing import CliRunner

import cocycle
from cocycle.cli import app
from cocycle.training import verdicts
from cocycle.training.leaderboard import Difference

SMALL = {"epochs": 4, "width": 8, "progress": False}
MARKUP = '</td></text><script>document.title="ran"</script>{{7*7}}'
CLASSES = ["<img src=x>", "=1+1"]


def people(features=True, prefix=""):
    G, rng = nx.gnm_random_graph(60, 200, seed=0), np.random.default_rng(0)
    names = np.array([f"{prefix}{node}" for node in G])
    pd.DataFrame(names[np.array(G.edges)], columns=["source", "target"]).to_csv("<b>edges.csv", index=False)
    columns = {"id": names, "<i>label": rng.choice(CLASSES, 60)} | (
        {"<u>x": rng.normal(size=60)} if features else {"x": 1}
    )
    pd.DataFrame(columns).to_csv("nodes.csv", index=False)
    return cocycle.load("<b>edges.csv", nodes="nodes.csv", target="<i>label")


def tables(html):
    cells = re.compile(r"<t[dh][^>]*>(.*?)</t[dh]>")
    found = re.findall(r"<table>(.*?)</table>", html, re.S)
    rows = [[list(map(unescape, cells.findall(row))) for row in table.strip().splitlines()] for table in found]
    return [pd.DataFrame(table[1:], columns=table[0]) for table in rows]


def code(html):
    return unescape(re.search(r"<pre>(.*?)</pre>", html, re.S)[1])


def test_the_page_holds_the_results_numbers_and_its_call_repeats_them():
    data = people(prefix="n")
    result = cocycle.train(data, "nsp", runs=3, seed=4, split="50/25/25", stalk=2, validate_every=3, **SMALL)
    scores, mistakes = tables(html := result.report())
    assert scores[""].tolist() == ["nsp", "features only", "trees", "label propagation", "constant"]
    assert scores["test accuracy"][0] == str(result.test)
    paired = Difference.between(result.test, result.baselines["features"]).interval
    lead, margin = map(float, scores["lead of nsp"][1].replace("−", "-").split(" ± "))
    assert (lead - margin, lead + margin) == pytest.approx(paired, abs=2e-4)

    truth = pd.read_csv("nodes.csv").set_index("id")["<i>label"]
    tested = result.predictions.query("split == 'test'").set_index("id")
    wrong = tested[tested.prediction != truth[tested.index]]
    assert mistakes.id.tolist() == sorted(wrong.index, key=lambda name: wrong.at[name, f"p_{truth[name]}"])[:10] != []
    assert mistakes["true class"].tolist() == truth[mistakes.id].tolist()
    assert all(f"<dt>{name}</dt>" in html for name in [*result.settings, "homophily", "torch"])

    again = eval(code(html), {"cocycle": cocycle, "data": data})
    assert again.test == result.test and again.predictions.equals(result.predictions)


def test_an_mlp_that_reads_encodings_is_not_called_blind_to_the_structure():
    def asked(data, model="gcn", **options):
        return verdicts.of_result(cocycle.train(data, model, **options, **SMALL))

    assert re.match("On this one split, gcn .* an MLP on the features alone", asked(people())[verdicts.STRUCTURE])
    assert verdicts.STRUCTURE not in asked(people(), degree=True)
    assert "Not tested" in asked(people(), "mlp")[verdicts.STRUCTURE]
    said = asked(people(features=False))
    assert "the best constant" in said[verdicts.STRUCTURE] and "encodings" in said["Did passing messages help?"]


def test_links_are_named_by_their_ends_and_the_data_is_shown_whole():
    data = people(prefix="n ")
    html = cocycle.train(data, "gcn", task="link", **SMALL).report()
    mistakes, edges = tables(html)[-1], set(map(frozenset, data.complex.cells(1)))
    joined = [frozenset(pair) in edges for pair in zip(mistakes.source, mistakes.target, strict=True)]
    assert joined == (mistakes.truth == "edge").tolist() != [] and "60 / 200" in html and "ROC curve" in html


def test_regression_names_its_largest_errors():
    graphs = [cocycle.graph(list(nx.gnm_random_graph(6, 8, seed=i).edges), x=torch.randn(6, 2)) for i in range(30)]
    y = np.linspace(0, 1e6, 30) + 0.5
    result = cocycle.train(cocycle.Dataset.of(graphs, y), "gcn", folds=3, **SMALL)
    errors = (result.predictions.prediction - y)[result.predictions.split == "test"].abs()
    assert tables(result.report())[-1].id.tolist() == errors.nlargest(10).index.astype(str).tolist()
    crowded = replace(result, notes=("x" * 10_000,) * 10_000).report()
    assert len(crowded) < 150_000 and "9,960 more" in crowded


def test_a_comparison_has_every_model_and_its_call_repeats_it():
    data = people()
    comparison = cocycle.compare(data, "gcn,mlp,unigcn", runs=2, jobs=1, out="all", gcn={"depth": 1}, **SMALL)
    scores = tables(html := Path("all/report.html").read_text(encoding="utf-8"))[0]
    assert scores[""].tolist() == [*comparison.table.index, "trees", "label propagation", "constant"]
    assert scores["test accuracy"][: len(comparison.models)].tolist() == [
        str(model.test) for model in comparison.models
    ]
    assert "Did higher-order cells help?" in html and "Not tested: that takes a plain network" in html
    again = eval(code(html).removesuffix(")") + ", jobs=1)", {"cocycle": cocycle, "data": data})
    assert again.table.test.equals(comparison.table.test)


def test_the_commands_write_the_page_and_parquet(monkeypatch):
    people(prefix="=")
    reading = ["<b>edges.csv", "--nodes", "nodes.csv"]
    words = ["train", *reading, "--target", "<i>label", "--model", "gcn", "--epochs", "2", "--out", "my run"]
    monkeypatch.setattr(sys, "argv", ["cocycle", *words])
    assert CliRunner().invoke(app, words).exit_code == 0
    assert shlex.split(code(Path("my run/report.html").read_text(encoding="utf-8"))) == sys.argv
    assert CliRunner().invoke(app, ["predict", "my run", *reading, "--out", "p.parquet"]).exit_code == 0
    assert pd.read_parquet("p.parquet").id.tolist() == [f"={node}" for node in range(60)]
    assert CliRunner().invoke(app, ["predict", "my run", *reading, "--out", "p.xlsx"]).exit_code == 2
    assert not Path("p.xlsx").exists()


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_in_a_browser_ids_classes_and_columns_stay_text():
    cocycle.train(people(prefix=MARKUP), "gcn", **SMALL).save("run", command=["cocycle", MARKUP])
    html = Path("run/report.html").read_text(encoding="utf-8")
    Path("open.html").write_text(
        re.sub('<meta http-equiv="Content-Sec.*', "", html), encoding="utf-8"
    )  # escaping alone
    flags = "headless disable-gpu no-first-run disable-background-networking disable-component-update disable-sync"
    flags += " user-data-dir=profile dump-dom" + " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = ["chromium", *(f"--{flag}" for flag in flags.split()), Path("open.html").resolve().as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    assert "<title>gcn on &lt;b&gt;edges.csv</title>" in dom
    tags = re.findall(r"<(\w+)", dom)
    assert not {"script", "i", "u", "link"} & set(tags) and tags.count("img") == 1 and {"math", "svg"} <= set(tags)
    assert all(text in unescape(dom) for text in (MARKUP, *CLASSES, "<i>label", "<u>x"))
    assert all(source.startswith("data:") for source in re.findall(r'(?:src|href)="(.*?)"', dom))
