import numpy as np
from scipy.stats import rankdata

from cocycle.data.export import to_csv
from cocycle.grid import Benchmark
from cocycle.grid.page import benchmark_page
from cocycle.grid.results import DataScores, RowScores
from cocycle.grid.runs import RunScores
from cocycle.grid.tables import latex, markdown


def row(name, validation, test):
    run = RunScores(validation, 0.5, test, [test] * 20, parameters=1, seconds=1.0, epochs=1)
    return RowScores(name, name, "", {}, {1: run, 2: run})


def scored(**columns):
    """Those called error are better when lower."""
    return Benchmark(
        {name: DataScores(name, "", "", "m", -1 if name == "error" else 1, (), rows) for name, rows in columns.items()}
    )


def test_the_winner_is_chosen_on_validation():
    rows = [row("steady", 0.8, 0.6), row("lucky", 0.7, 0.9)]
    found = scored(accuracy=rows, error=rows)
    assert found.winners == {"accuracy": "steady", "error": "lucky"}
    assert "| steady | **0.6000 ± 0.0000** | 0.6000 ± 0.0000 |" in markdown(found)
    assert r"lucky & 0.9000 $\pm$ 0.0000 & \textbf{0.9000 $\pm$ 0.0000} \\" in latex(found)


def test_a_row_that_failed_once_cannot_win():
    shaky = row("shaky", 0.9, 0.9)
    shaky.runs[2] = RunScores(failure="It diverged.")
    found = scored(a=[shaky, row("steady", 0.1, 0.1)], b=[shaky])
    assert found.winners == {"a": "steady"} and "In 1 of 2 runs: It diverged." in markdown(found)
    assert b"Every row failed" in benchmark_page(found)


def test_mean_ranks_are_scipys():
    scores, names = np.random.default_rng(0).integers(4, size=(2, 6, 2)) / 4, list("abcdef")
    first, second = ([row(name, *both) for name, both in zip(names, some, strict=True)] for some in scores)
    expected = (rankdata(-scores[0], axis=0) + rankdata(scores[1], axis=0)) / 2
    assert np.array_equal(scored(accuracy=first, error=second).ranks.loc[names, ["validation", "test"]], expected)


def test_names_stay_text():
    name = "=a|b & 5%\n\\input{x} <script>"
    found = scored(**{name: [row(name, 0.5, 0.5), row("[b]", 0.4, 0.4)]})
    assert markdown(found).count(r"=a\|b \& 5% \\input{x} \<script\>") == 2
    assert latex(found).count(r"=a\textbar{}b \& 5\% \textbackslash{}input\{x\} \textless{}script\textgreater{}") == 2
    assert (
        "\n{[}b] & " in latex(found) and b"<script" not in benchmark_page(found) and b'"=a' not in to_csv(found.results)
    )
