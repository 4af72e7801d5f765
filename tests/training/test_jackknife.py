"""The intervals of differences between models."""

import numpy as np
import pytest
from scipy import stats

from cocycle.training.jackknife import left_out_scores
from cocycle.training.leaderboard import Difference
from cocycle.training.results import Score
from cocycle.training.verdicts import Scale


def accuracy(*runs):
    """From each run's test items, and which of them it got right."""
    left_out = [left_out_scores(lambda right, _: right.mean(), right, right, items) for items, right in runs]
    return Score.of([right.mean() for _, right in runs], left_out)


def is_clear(rng, design, items, runs, seed_noise, advantage=0.0):
    """Two nearest-centroid classifiers, on different features that are equally good but for the advantage."""
    y = rng.integers(0, 2, items)
    features = rng.normal(size=(2, items, 5)) + np.array([0.5 + advantage, 0.5])[:, None, None] * y[:, None]
    order, results = rng.permutation(items), ([], [])
    for run in range(runs):
        order = rng.permutation(items) if design == "new splits" else order
        test = order[run::runs] if design == "folds" else order[: items // 5]
        train = np.setdiff1d(order, test)
        for x, own in zip(features, results, strict=True):
            one, zero = x[train[y[train] == 1]].mean(0), x[train[y[train] == 0]].mean(0)
            decision = (x[test] - (one + zero) / 2) @ (one - zero) + seed_noise * rng.normal()
            own.append((test, (decision > 0) == y[test]))
    low, high = Difference.between(*(accuracy(*own) for own in results)).interval
    return low > 0 or high < 0


@pytest.mark.parametrize(
    "setting",
    [("new splits", 105, 3, 0), ("same split", 500, 3, 0.1), ("same split", 2000, 3, 1), ("folds", 200, 5, 0)],
)
def test_with_no_true_difference_one_lead_in_twenty_is_called_clear(setting):
    rng = np.random.default_rng(0)
    assert 0.02 <= np.mean([is_clear(rng, *setting) for _ in range(300)]) <= 0.08


def test_a_true_difference_is_found():
    rng = np.random.default_rng(0)
    assert np.mean([is_clear(rng, "new splits", 1000, 3, 0.1, advantage=0.4) for _ in range(30)]) > 0.8


@pytest.mark.parametrize("winning", [(4, 4, 4), (4, 9, 15)])
def test_three_leads_of_one_node_in_21_could_be_chance(winning):
    nodes = np.arange(21)
    ours, theirs = accuracy(*[(nodes, nodes >= 0)] * 3), accuracy(*((nodes, nodes != node) for node in winning))
    assert Scale(1, ".4f").judge("a", ours, "b", theirs).startswith("Not clearly. a is ahead of b by 0.0476 ± ")


def test_repeating_a_run_gives_the_paired_interval_of_its_items():
    rng, items, ratios = np.random.default_rng(0), np.arange(400), []
    for ours, theirs in rng.random((20, 2, 400)) < 0.7:
        lead = Difference.between(accuracy(*[(items, ours)] * 5), accuracy(*[(items, theirs)] * 5))
        ratios.append(np.ptp(lead.interval) / np.ptp(stats.ttest_rel(1.0 * ours, 1.0 * theirs).confidence_interval()))
    assert np.mean(ratios) == pytest.approx(stats.t.ppf(0.975, 19) / 1.96, rel=0.1)


@pytest.mark.parametrize("sign, answer", [(1, "Yes. a is ahead of b by 0.10 ± "), (-1, "No. a is behind b by 0.10 ± ")])
def test_answers_are_paired_and_know_which_way_is_better(sign, answer):
    items = np.arange(400)
    ours, theirs = (accuracy(*((items, items < start + more) for start in (40, 200, 320))) for more in (40, 0))
    assert Scale(sign, ".2f").judge("a", ours, "b", theirs).startswith(answer)
