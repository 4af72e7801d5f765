import json
import math
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from typer.testing import CliRunner

import cocycle
from cocycle import challenge
from cocycle.challenge import SETTINGS, reports
from cocycle.challenge.entry import Entry
from cocycle.challenge.families import Families
from cocycle.challenge.protocol import COMMUNITIES, TRIANGLES, Checksum, RunId, grid
from cocycle.challenge.runs import ChallengeSpec, Outcome
from cocycle.cli import app
from cocycle.errors import InputError
from cocycle.training.callbacks import Monitor
from tests.challenge.conftest import SMALL
from tests.training.test_users_objects import SAGE

SETTING = "h_hi__d_hi__pl_lo"


def invented(run, score=0.5):
    return Outcome(run, [score], dict.fromkeys(SETTINGS, score), dict.fromkeys(SETTINGS, 1), score, False, 1, 1, [1.0])


@pytest.fixture
def no_reports(monkeypatch):
    monkeypatch.setattr(reports, "contents", lambda *_: {})


@pytest.fixture
def made(monkeypatch, no_reports):
    """The runs that were started. They train nothing, and print, as Ray may."""
    started = []
    monkeypatch.setattr(ChallengeSpec, "run", lambda s, *_: print("news") or started.append(s.id) or invented(s.id))
    return started


def test_the_reports_of_a_partial_study(run):
    summary = run("nsp", "out", preset="submission")
    found = json.loads(Path("out/results.json").read_text())
    communities, triangles = found["results"]
    assert found["metadata"]["partial"] and found["metadata"]["heatmap_note"].startswith("PARTIAL: 2 of 72")
    assert (found["metadata"]["model_config"], found["metadata"]["n_runs"]) == ("graph/nsp", 2)
    scores = "test_best_rerun_accuracy test_best_rerun_mse test_triangles_total_structural test_mse_by_total_triangles"
    names = "experiment wandb_project wandb_run_name train_seed homophily avg_degree power_law run_slug test_loss"
    assert list(communities) == list(triangles) == f"{names} {scores} ood_test output_dir wandb_config".split()
    assert communities["wandb_run_name"] == "nsp_hom_0.9-1__deg_4-5__gamma_1.5-2__s42"
    assert communities["test_best_rerun_mse"] is triangles["test_best_rerun_accuracy"] is None
    assert set(SETTINGS) - set(triangles["ood_test"]) == {SETTING}
    other = triangles["ood_test"]["h_mid__d_hi__pl_lo"]
    assert list(other) == scores.split() and list(communities["ood_test"]["h_mid__d_hi__pl_lo"]) == scores.split()[:2]
    assert (
        other["test_mse_by_total_triangles"] == other["test_best_rerun_mse"] / other["test_triangles_total_structural"]
    )
    assert "PARTIAL" in str(summary) and "UNOFFICIAL" in Path("out/report.html").read_text()
    assert json.loads(Path("out/summary.json").read_text())["tasks"][COMMUNITIES]["rank"] is None
    assert Path("out/out_of_distribution.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("task", [COMMUNITIES, TRIANGLES])
def test_scores_are_pooled_over_the_test_graphs_of_the_official_split(task, root):
    families, chosen, other = (
        Families(Entry.of("belief", depth=1), SMALL, root),
        RunId(task, SETTING, 43),
        "h_lo__d_hi__pl_lo",
    )
    spec, development = ChallengeSpec(chosen, families.entry, SMALL.recipe), families.development(SETTING)
    outcome, network = spec.run(families.tests(), development, Monitor()), spec.trained(development, Monitor())[0]
    data, order = cocycle.load(f"universe:{other}:graphs=8", root=root), np.random.RandomState(42).permutation(8)
    K = data.complex.with_features({0: torch.tensor(data.attributes[0].numbers.to_numpy())})
    assert families.development(other)[0].complex.structure.sizes(0).tolist() == [
        K[number].count(0) for number in [*sorted(order[:5]), order[5]]
    ]
    tested = np.sort(order[6:])
    output = torch.cat([network.eval()(K[number])[0] for number in tested]).detach().numpy()
    counts = np.array([sum(nx.triangles(cocycle.to_networkx(K[number])).values()) / 3 for number in tested])
    if task == COMMUNITIES:
        expected = np.mean(output.argmax(1) == data.target.numbers[np.isin(data.owners(0), tested)])
    else:
        expected = np.mean((output[:, 0] - counts) ** 2) / counts.sum()
    assert outcome.score(other) == pytest.approx(expected, rel=1e-4)


@pytest.mark.usefixtures("no_reports")
@pytest.mark.parametrize(
    ("model", "options"), [("cwn", {"depth": 1}), ("unigcn", {"lift": "khop"}), ("mlp", {"walk": 3})]
)
def test_liftings_and_encodings(run, model, options):
    assert all(math.isfinite(outcome.score()) for outcome in run(model, "out", width=4, **options).outcomes)


def test_a_run_that_diverges_at_once_has_no_score(run):
    wild = replace(SMALL, recipe=replace(SMALL.recipe, lr=1e30))
    summary = run("gcn", "out", tasks=TRIANGLES, protocol=wild)
    assert summary.outcomes[0].diverged and "diverged" in str(summary)
    assert json.loads(Path("out/results.json").read_text())["results"][0]["test_mse_by_total_triangles"] is None


def test_a_killed_study_resumes_with_no_run_lost_or_repeated(run, made, monkeypatch):
    def dying(spec, *_):
        if len(made) == 3:
            raise KeyboardInterrupt
        return made.append(spec.id) or invented(spec.id)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(ChallengeSpec, "run", dying)
        run("mlp", "out", seeds=())
    assert len(run("mlp", "out", seeds=()).outcomes) == 6
    assert made == grid(settings=[SETTING])


def test_workers_share_a_folder(run, made):
    run("mlp", "warm")
    made.clear()
    with ThreadPoolExecutor(3) as pool:
        summaries = list(pool.map(lambda _: run("mlp", "out", settings=(), seeds=()), range(3)))
    assert sorted(made) == sorted(grid()) and not any(summary.partial for summary in summaries)


@pytest.mark.usefixtures("no_reports")
def test_local_processes_give_the_scores_of_one(run):
    one, two = (run("gcn", f"out{jobs}", jobs=jobs, eigenvectors=2).outcomes for jobs in (1, 2))
    assert len(one) == 2 and [(o.validation, o.tests) for o in one] == [(o.validation, o.tests) for o in two]


def test_a_folder_is_never_mixed_or_overwritten(run, made):
    with pytest.raises(InputError, match="gcn has none"):
        run("gcn", "out", readout="loops")
    run("gcn", "out")
    with pytest.raises(InputError, match=r"holds runs of gcn, not of gcn \(depth=3\)"):
        run("gcn", "out", depth=3)
    with pytest.raises(InputError, match="another protocol"):
        run("gcn", "out", protocol=challenge.OFFICIAL)
    next(Path("out/runs").iterdir()).write_text("{")
    with pytest.raises(InputError, match=r"damaged.*Delete it"):
        run("gcn", "out")
    Path("results.json").write_text("mine")
    with pytest.raises(InputError, match="not part of a study"):
        run("gcn", ".")
    assert Path("results.json").read_text() == "mine" and len(made) == 2


def test_other_data_than_the_challenges_is_refused(run):
    with pytest.raises(InputError, match="the challenge's have 26,178 and 1"):
        run("mlp", "out", protocol=replace(SMALL, checksums={SETTING: Checksum(26178, 1)}))


def test_a_place_is_among_the_entrants_on_the_same_settings():
    outcomes = [invented(run, 0.5 if run.task == COMMUNITIES else 0.02) for run in grid()]
    whole = challenge.Summary(Entry.of("gcn"), outcomes).to_dict()
    assert not whole["partial"] and whole["notes"] == []
    assert [(task["rank"], task["best_entry"]) for task in whole["tasks"].values()] == [
        (2, "grit#370"),
        (3, "copresheaf_ctnn#418"),
    ]
    first = challenge.Summary(Entry.of("gcn"), outcomes[:1])
    assert first.to_dict()["tasks"][COMMUNITIES]["rank"] == 1 and "mean of 1 of 12" in str(first)
    assert b"Among the entrants" in reports.contents(first, "id")["report.html"]
    failed = challenge.Summary(Entry.of("gcn"), [invented(outcomes[0].run, None), *outcomes[1:]])
    assert failed.to_dict()["tasks"][COMMUNITIES]["score"] is None


def test_the_entrants_means_are_the_leaderboards(real_data):
    published = pd.read_csv(real_data / "published/challenge.csv").query("setting == 'overall'")
    for task, rows in published.groupby("task"):
        np.testing.assert_allclose(challenge.entrants(task).mean(axis=1)[rows.entry], rows.value, rtol=2e-4)


def test_the_command(root, made, monkeypatch):
    monkeypatch.setitem(challenge.run.__kwdefaults__, "protocol", SMALL)
    command = f"challenge --model nsp --set maps=general --out out --root {root} --task {TRIANGLES} --seed 44 --json"
    found = json.loads(CliRunner().invoke(app, [*command.split(), "--setting", SETTING]).stdout)
    assert made == [RunId(TRIANGLES, SETTING, 44)] and found["entry"] == "nsp (maps=general)"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--seed 1", "expected one of: 42, 43, 44"),
        ("--setting h_hi", "Unknown setting"),
        ("--task triangles", "Unknown task"),
        ("--preset submission", "is for nsp and gauge, not gcn"),
        ("--set lr=0.1", "fixes how models are trained"),
        ("--set root=x", "Unknown option 'root'"),
        ("--set challenge_readout=true --set pooling=mean", "replaces the readout"),
    ],
)
def test_mistakes_get_one_message_and_leave_nothing(options, message):
    result = CliRunner().invoke(app, f"challenge --model gcn --out out {options}".split())
    assert result.exit_code == 2 and message in result.stderr and not Path("out").exists()


def test_a_folder_of_the_first_format_resumes(run, made):
    shutil.copytree(Path(__file__).parents[1] / "stored/challenge-1", "out")
    _, kept = run("mlp", "out").outcomes
    assert made == [RunId(COMMUNITIES, SETTING, 42)] and len(kept.validation) == 2


@pytest.mark.usefixtures("no_reports")
def test_a_model_of_one_s_own_runs_in_workers_and_its_folder_refuses_an_edited_one(run, monkeypatch):
    monkeypatch.setattr(cocycle.plugins, "_plugins", {})
    Path("sage.py").write_text(SAGE)
    cocycle.plugins.load_file("sage.py")
    summary = run("ressage", "out", jobs=2, width=4)
    assert str(summary.entry) == "ressage (width=4)" and all(math.isfinite(o.score()) for o in summary.outcomes)
    Path("sage.py").write_text(SAGE.replace("x + gain", "x - gain"))
    cocycle.plugins.load_file("sage.py")
    with pytest.raises(InputError, match="other code"):
        run("ressage", "out", width=4)
