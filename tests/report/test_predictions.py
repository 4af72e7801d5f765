import re

import numpy as np
import pytest
from sklearn import metrics

from cocycle.report import predictions, scores
from cocycle.report.charts import Axis, Chart
from cocycle.report.page import Section, Table, page


def naming(items):
    return [["id"], *([f"n{item}"] for item in items)]


def classified(items, classes, seed=0):
    rng = np.random.default_rng(seed)
    truth, weights = rng.integers(classes, size=items), rng.random((items, classes))
    weights[np.arange(items), truth] += 0.4
    return weights / weights.sum(1, keepdims=True), truth, [f"c{i}" for i in range(classes)]


def counted(drawing):
    tips = (re.fullmatch(r"(.*) predicted as (.*): (.*)", tip.text) for tip in drawing.root.iter("title"))
    return {(tip[1], tip[2]): int(tip[3].replace(",", "")) for tip in tips}


def recalls(drawing):
    return [text.text for text in drawing.root.iter("text") if text.text.endswith("%")]


def last_table(blocks):
    return [block for block in blocks if isinstance(block, Table)][-1].rows


def test_the_confusion_matrix_is_scikit_learns():
    p, truth, names = classified(500, 5)
    drawing, theirs = (
        predictions.confusion_matrix(p.argmax(1), truth, names),
        metrics.confusion_matrix(truth, p.argmax(1)),
    )
    assert counted(drawing) == {(names[i], names[j]): n for (i, j), n in np.ndenumerate(theirs) if n}
    assert recalls(drawing) == [f"{share:.0%}" for share in metrics.recall_score(truth, p.argmax(1), average=None)]


def test_pooled_classes_lose_no_item_and_are_not_right_for_being_pooled():
    truth = np.concatenate([np.repeat(np.arange(81, 100), 5), np.arange(81)])
    chosen = np.where(truth > 80, truth, (truth + 1) % 81)
    drawing = predictions.confusion_matrix(chosen, truth, [f"c{i}" for i in range(100)])
    assert counted(drawing) == {(f"c{i}", f"c{i}"): 5 for i in range(81, 100)} | {("(the others)",) * 2: 81}
    assert recalls(drawing) == ["100%"] * 19 + ["0%"]


@pytest.mark.parametrize("items, digits", [(40, 1), (40, 9), (50_000, 2), (50_000, 9)])
def test_the_roc_curve_has_the_area_of_the_metric(items, digits):
    p, truth, _ = classified(items, 2)
    false, true = predictions.roc_curve(rounded := p[:, 1].round(digits), truth == 1)
    assert (false[0], true[0], false[-1], true[-1]) == (0, 0, 1, 1)
    assert metrics.auc(false, true) == pytest.approx(metrics.roc_auc_score(truth, rounded), abs=1e-3)


def test_the_worst_mistakes_come_first():
    p, truth, names = classified(300, 4)
    wrong = sorted((p[i, truth[i]], i) for i in range(300) if p[i].argmax() != truth[i])
    rows = last_table(predictions.of_classes(p, truth, names, naming))[1:]
    assert [row[:3] for row in rows] == [[f"n{i}", names[truth[i]], names[p[i].argmax()]] for _, i in wrong[:10]]

    blocks = predictions.of_values(np.array([1.0, -1, 3, 0.5]), np.array([2.0, 4, 0, 0.5]), naming, flows=True)
    assert [(row[0], row[3]) for row in last_table(blocks)[1:]] == [("n1", "5"), ("n2", "−3"), ("n0", "1"), ("n3", "0")]
    assert "66.7% get the right direction" in blocks[0]

    blocks = predictions.of_links(np.array([0.9, 0.4, 0.1, 0.2, 0.8]), np.arange(5) < 3, naming)
    assert [row[:2] for row in last_table(blocks)[1:]] == [["n2", "edge"], ["n1", "edge"], ["n4", "non-edge"]]
    assert "1 of 3 held-out edges are found, and 1 of 2" in blocks[0]


def labelled(items, labels):
    rng = np.random.default_rng(0)
    truth = (rng.random((items, labels)) < np.geomspace(0.02, 0.5, labels)).astype(float)
    probabilities = (0.3 * truth + 0.68 * rng.random(truth.shape) + 0.01).round(2)
    truth[rng.random(truth.shape) < 0.2] = np.nan
    return probabilities, truth, [f"l{i}" for i in range(labels)]


def test_labels_are_scored_as_scikit_learn_does_on_what_is_known():
    p, truth, names = labelled(400, 14)
    truth[:, 0], truth[:, 1], truth[0] = np.nan, 0, np.nan
    known = ~np.isnan(truth)
    said, charts, hardest, _, worst = predictions.of_labels(p, truth, names, naming)

    (right, false), (missed, found) = metrics.confusion_matrix(truth[known], p[known] > 0.5)
    assert f"{found:,} of {found + missed:,} positive" in said and f"{false:,} of {false + right:,} negative" in said
    assert "Only 12 of the 14 labels" in charts.caption
    scores = sorted((metrics.roc_auc_score(truth[known[:, i], i], p[known[:, i], i]), i) for i in range(2, 14))
    assert [(row[0], row[3]) for row in hardest.rows[1:]] == [(names[i], f"{auc:.3f}") for auc, i in scores[:10]]
    losses = [(metrics.log_loss(truth[i, known[i]], p[i, known[i]], labels=[0, 1]), i) for i in range(1, 400)]
    assert [(row[0], row[3]) for row in worst.rows[1:]] == [(f"n{i}", f"{x:.3g}") for x, i in sorted(losses)[:-11:-1]]


def test_an_items_wrong_labels_are_named_from_the_most_confident():
    p, truth = np.array([[0.4, 0.1, 0.3, 0.2, 0.9, 0.9]]), np.array([[1, 1, 1, 1, 0, np.nan]])
    _, unscored, _, worst = predictions.of_labels(p, truth, list("abcdef"), naming)
    assert unscored.startswith("No label has both") and worst.rows[1][:3] == ["n0", "b, d, c and 1 more", "e"]


def test_size_is_bounded():
    rng = np.random.default_rng(0)
    noise, epochs = rng.random((2, 500_000)), list(range(1, 20_001))
    curve = scores.Curve(noise[0, :20_000], epochs, noise[1, :20_000], 7)
    for blocks in (
        predictions.of_values(*noise, naming),
        predictions.of_links(noise[0], noise[1] > 0.5, naming),
        predictions.of_classes(*classified(5000, 1000)[:2], [f"{i}{'x' * 5000}" for i in range(1000)], naming),
        predictions.of_labels(*labelled(300, 5000)[:2], [f"{i}{'x' * 5000}" for i in range(5000)], naming),
        [scores.learning_curves([curve] * 100, 3, "accuracy", "nsd")],
    ):
        assert len(page("", "", [Section("", blocks)])) < 200_000


def test_a_lone_outlier_survives_in_a_crowd_and_in_a_long_line():
    x, y = np.linspace(0, 1, 100_000), np.zeros(100_000)
    y[41_234] = 1
    chart = Chart("", Axis.over("", x), Axis.over("", y))
    chart.points(x, y, "red")
    chart.line(x, y, "red")
    across, down = chart.at(x[41_234], 1)
    assert f"M{across // 5:.0f} {down // 5:.0f}h" in chart.__html__() and f"{across:.1f},{down:.1f}" in chart.__html__()


@pytest.mark.parametrize("seed", range(3))
def test_ticks_are_true_and_distinct_at_any_scale(seed):
    rng = np.random.default_rng(seed)
    for _ in range(300):
        centre = rng.choice([0, 1, -1]) * 10 ** rng.uniform(-12, 12)
        width = rng.choice([0, 1, 1, 1]) * (abs(centre) or 1) * 10 ** rng.uniform(-7, 3)
        axis = Axis.over("", centre, centre + width, np.nan, may_be_logarithmic=True)
        ticks = axis.ticks()
        read = [float(label.replace("−", "-").replace(",", "")) for label in ticks.values()]
        assert 1 <= len(set(read)) == len(ticks) <= 8
        assert np.allclose(axis.fraction(read), axis.fraction(list(ticks)), atol=1e-4)
