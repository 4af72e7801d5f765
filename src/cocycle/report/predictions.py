"""How the test items were predicted: what was confused with what, the residuals, and the worst mistakes."""

from collections.abc import Callable, Sequence

import numpy as np

from cocycle.report.charts import Axis, Chart
from cocycle.report.drawing import BLUE, INK, LETTER_WIDTH, LONGEST_LABEL, RED, SLATE, Array, Drawing, clipped
from cocycle.report.page import Block, Charts, Table

MOST_CLASSES, MISTAKES_SHOWN, LABELS_NAMED, LONGEST_ID = 20, 10, 3, 60

Naming = Callable[[Array], Sequence[Sequence[object]]]
"""For the positions of some items, a header and then a row that identifies each."""


def of_classes(
    probabilities: Array, truth: Array, classes: Sequence[str], naming: Naming, chosen: Array | None = None
) -> list[Block]:
    """``truth`` and ``chosen`` hold positions in ``classes``. By default the likeliest is chosen."""
    chosen = probabilities.argmax(1) if chosen is None else chosen
    wrong = np.flatnonzero(chosen != truth)
    caption = "Rows are the true classes, and a cell is shaded by its share of the row."
    if len(classes) > MOST_CLASSES:
        caption += f" All but the {MOST_CLASSES - 1} commonest of the {len(classes):,} classes are pooled."
    blocks: list[Block] = [
        f"{len(truth) - len(wrong):,} of {len(truth):,} are right ({1 - len(wrong) / len(truth):.1%}).",
        Charts([confusion_matrix(chosen, truth, classes)], caption),
    ]
    if len(classes) == 2 and np.ptp(truth):
        blocks.append(_roc_and_histograms(probabilities[:, 1], truth == 1, classes))
    if len(classes) == 2:
        blocks.append(_calibration(probabilities[:, 1], truth == 1, clipped(classes[1], LONGEST_LABEL)))
    else:
        blocks.append(_calibration(probabilities.max(1), probabilities.argmax(1) == truth, "the likeliest class"))
    if len(classes) > MOST_CLASSES:
        blocks += _many_classes(chosen, truth, classes)
    if len(wrong):
        worst = wrong[_largest(-probabilities[wrong, truth[wrong]])]
        columns = {
            "true class": [clipped(classes[i], LONGEST_ID) for i in truth[worst]],
            "predicted": [clipped(classes[i], LONGEST_ID) for i in chosen[worst]],
            "p(true)": _numbers(probabilities[worst, truth[worst]]),
            "p(predicted)": _numbers(probabilities[worst, chosen[worst]]),
        }
        caption = "The worst mistakes: those that gave the true class the least probability."
        blocks.append(_listed(naming(worst), columns, caption, numbers=2))
    return blocks


def of_labels(
    probabilities: Array, truth: Array, names: Sequence[str], naming: Naming, chosen: Array | None = None
) -> list[Block]:
    """Multi-label predictions. The arrays are items × labels, and ``truth`` is 0, 1, or NaN where it is unknown."""
    positive, negative, predicted = truth == 1, truth == 0, probabilities > 0.5 if chosen is None else chosen
    missed, mistaken = positive & ~predicted, negative & predicted
    blocks: list[Block] = [
        f"{(positive & predicted).sum():,} of {positive.sum():,} positive labels are "
        f"found, and {mistaken.sum():,} of {negative.sum():,} negative ones are predicted as positive.",
        *_label_scores(probabilities, positive, negative, names),
        _calibration(probabilities[positive | negative], positive[positive | negative], "a label"),
    ]
    wrong = np.flatnonzero((missed | mistaken).any(1))
    if len(wrong):
        likelihood = np.where(positive[wrong], probabilities[wrong], 1 - probabilities[wrong])
        losses = -np.log(likelihood.clip(1e-7)).mean(1, where=(positive | negative)[wrong])
        order = _largest(losses)
        worst = wrong[order]
        columns = {
            "false negatives": [_label_list(names, missed[item], -probabilities[item]) for item in worst],
            "false positives": [_label_list(names, mistaken[item], probabilities[item]) for item in worst],
            "log loss": _numbers(losses[order]),
        }
        caption = "The worst mistakes: the items with the highest mean log loss over their known labels."
        blocks.append(_listed(naming(worst), columns, caption, numbers=1))
    return blocks


def of_links(probability: Array, linked: Array, naming: Naming) -> list[Block]:
    found, false_positives = (np.count_nonzero(probability[some] > 0.5) for some in (linked, ~linked))
    blocks: list[Block] = [
        f"At a probability above one half, {found:,} of {linked.sum():,} held-out edges are found, and "
        f"{false_positives:,} of {(~linked).sum():,} non-edges are predicted as edges.",
        _roc_and_histograms(probability, linked, ("non-edge", "edge")),
        _calibration(probability, linked, "an edge"),
    ]
    missed, mistaken = np.flatnonzero(linked & (probability <= 0.5)), np.flatnonzero(~linked & (probability > 0.5))
    half = MISTAKES_SHOWN // 2
    worst = np.append(missed[_largest(-probability[missed], half)], mistaken[_largest(probability[mistaken], half)])
    columns = {"truth": np.where(linked[worst], "edge", "non-edge").tolist(), "p(edge)": _numbers(probability[worst])}
    caption = "The worst mistakes: the least likely edges, and the likeliest non-edges, which the data may be missing."
    if len(worst):
        blocks.append(_listed(naming(worst), columns, caption, numbers=1))
    return blocks


def of_values(predicted: Array, truth: Array, naming: Naming, flows: bool = False) -> list[Block]:
    """``flows`` also have a direction to get right."""
    residuals = truth - predicted
    worst = _largest(abs(residuals))
    columns = {"true": _numbers(truth[worst], 6), "predicted": _numbers(predicted[worst], 6)}
    table = _listed(naming(worst), columns | {"residual": _numbers(residuals[worst])}, "The largest errors.", numbers=3)
    half, most = _numbers(np.quantile(abs(residuals), [0.5, 0.9]))
    summary = f"Half of the {len(truth):,} errors are within {half}, and nine in ten within {most}."
    caption = "A perfect model would lie on the dashed lines. A curve in the residuals is a pattern that was missed."
    if flows and (moving := np.count_nonzero(truth)):
        summary += (
            f" Of the flows that are not 0, {np.sum(predicted * truth > 0) / moving:.1%} get the right direction."
        )
        caption += " A flow's sign says only whether it runs with its cell's stored orientation."
    ends = [predicted.min(), predicted.max(), truth.min(), truth.max()]
    fit = Chart("Predicted against true", Axis.over("true", ends), Axis.over("predicted", ends))
    fit.points(truth, predicted, BLUE)
    fit.guide([fit.x.low, fit.x.high], [fit.y.low, fit.y.high])
    left = Chart("Residuals", Axis.over("predicted", predicted), Axis.over("true − predicted", residuals, 0))
    left.points(predicted, residuals, BLUE)
    left.guide([left.x.low, left.x.high], [0, 0])
    return [summary, Charts([fit, left], caption), table]


def confusion_matrix(chosen: Array, truth: Array, classes: Sequence[str]) -> Drawing:
    """With each class's recall beside its row. Rare classes share a last row and column, if there are many."""
    sizes = np.bincount(truth, minlength=len(classes))
    pooled = len(classes) > MOST_CLASSES
    kept = np.argsort(-sizes, kind="stable")[: MOST_CLASSES - 1] if pooled else np.arange(len(classes))
    places = np.full(len(classes), len(kept))
    places[kept] = np.arange(len(kept))
    names = [clipped(classes[i], LONGEST_LABEL) for i in kept]
    if pooled:
        names.append("(the others)")
    n, longest = len(names), LETTER_WIDTH * max(map(len, names))
    counts = np.bincount(places[truth] * n + places[chosen], minlength=n * n).reshape(n, n)
    right = np.bincount(places[truth[chosen == truth]], minlength=n)

    side = float(np.clip(520 / n, 34, 72))
    slanted, digits = longest > side - 4, int((side - 4) / LETTER_WIDTH)
    anchor, angle = ("end", -45) if slanted else ("middle", 0)
    left, top = 30 + longest, 40
    bottom = top + n * side + (16 + 0.72 * longest if slanted else 24)
    drawing = Drawing("Confusion matrix", left + n * side + 56, bottom + 20)
    for (row, column), count in np.ndenumerate(counts):
        x, y, share = left + column * side, top + row * side, count / max(int(counts[row].sum()), 1)
        colour = SLATE if pooled and row == column == n - 1 else BLUE if row == column else RED
        look = {"fill": colour, "fill_opacity": 0.08 + 0.92 * share} if count else {"fill": "#f7f8fa"}
        tooltip = f"{names[row]} predicted as {names[column]}: {count:,}" if count else ""
        drawing.add("rect", tooltip, x=x, y=y, width=side - 1, height=side - 1, **look)
        if count:
            ink = "white" if share > 0.7 else INK
            drawing.text(x + side / 2, y + side / 2, _count(int(count), digits), fill=ink, pointer_events="none")
    for i, name in enumerate(names):
        middle, total = (i + 0.5) * side, counts[i].sum()
        drawing.text(left - 7, top + middle, name, "end")
        drawing.text(left + middle, top + n * side + 11, name, anchor, angle)
        drawing.text(left + n * side + 44, top + middle, f"{right[i] / total:.0%}" if total else "–", "end")
    drawing.text(left + n * side + 44, top - 10, "recall", "end")
    drawing.text(left + n * side / 2, bottom + 8, "predicted")
    drawing.text(7, top + n * side / 2, "true", angle=-90)
    return drawing


def roc_curve(scores: Array, positive: Array) -> tuple[Array, Array]:
    """The rates of false and of true positives, at thresholds spread over the scores of both kinds."""
    kinds = np.sort(scores[~positive]), np.sort(scores[positive])
    spread = [some[np.linspace(0, len(some) - 1, 120).round().astype(int)] for some in kinds]
    thresholds = np.append(np.unique(spread), np.inf)[::-1]
    false, true = (1 - np.searchsorted(some, thresholds) / len(some) for some in kinds)
    return false, true


def reliability(probability: Array, happened: Array) -> tuple[Array, Array, Array]:
    """For each tenth of the scale that has items: their number, mean probability, and share that came true."""
    bins = np.minimum(10 * probability, 9).astype(np.int64)
    counts, promised, found = (np.bincount(bins, weights, 10) for weights in (None, probability, happened))
    filled = counts > 0
    return counts[filled], promised[filled] / counts[filled], found[filled] / counts[filled]


def _calibration(probability: Array, happened: Array, event: str) -> Charts:
    counts, promised, found = reliability(probability, happened)
    chart = Chart("Calibration", Axis.over(f"probability of {event}", 0, 1), Axis.over("share that is true", 0, 1))
    chart.guide([0, 1], [0, 1])
    chart.line(promised, found, BLUE, 1.2)
    for count, x, y in zip(counts, promised, found, strict=True):
        chart.points(x, y, BLUE, 4 + 10 * np.sqrt(count / counts.sum()), 0.8)
    error = counts @ abs(promised - found) / counts.sum()
    caption = f"Probabilities that can be taken at face value lie on the dashed line. They are off by {error:.3f} on "
    return Charts([chart], caption + "average (expected calibration error). A larger dot stands for more items.")


def _roc_and_histograms(probability: Array, positive: Array, names: Sequence[str]) -> Charts:
    roc = Chart("ROC curve", Axis.over("false positive rate", 0, 1), Axis.over("true positive rate", 0, 1))
    roc.guide([0, 1], [0, 1])
    roc.line(*roc_curve(probability, positive), BLUE)
    spread = _histograms(probability[~positive], probability[positive], names)
    return Charts([roc, spread], "The dashed line is chance. The less the two histograms overlap, the better.")


def _histograms(negatives: Array, positives: Array, names: Sequence[str]) -> Chart:
    shares = [np.histogram(some, 25, (0, 1))[0] / len(some) for some in (negatives, positives)]
    x, y = Axis.over(f"probability of {clipped(names[1], LONGEST_LABEL)}", 0, 1), 1.05 * np.max(shares)
    chart = Chart("Predicted probabilities", x, Axis("share", 0, y), {names[0]: RED, names[1]: BLUE})
    for heights, colour in zip(shares, (RED, BLUE), strict=True):
        chart.histogram(np.linspace(0, 1, 26), heights, colour)
    return chart


def _many_classes(chosen: Array, truth: Array, classes: Sequence[str]) -> list[Block]:
    wrong = chosen != truth
    sizes, missed = (np.bincount(some, minlength=len(classes)) for some in (truth, truth[wrong]))
    seen = sizes > 0
    x = Axis.over("test items in the class", sizes[seen], may_be_logarithmic=True)
    chart = Chart("Recall of every class", x, Axis.over("recall", 0, 1))
    chart.points(sizes[seen], 1 - missed[seen] / sizes[seen], BLUE)
    pairs, counts = np.unique(truth[wrong] * len(classes) + chosen[wrong], return_counts=True)
    rows = [["true class", "predicted as", "items", "share of the class"]]
    for i in _largest(counts):
        true, taken = divmod(pairs[i], len(classes))
        names = (clipped(classes[some], LONGEST_ID) for some in (true, taken))
        rows.append([*names, f"{counts[i]:,}", f"{counts[i] / sizes[true]:.1%}"])
    blocks: list[Block] = [Charts([chart], "A dot for each class in the test set.")]
    if len(pairs):
        blocks.append(Table(rows, "The commonest confusions, among all the classes.", labels=2))
    return blocks


def _label_scores(probabilities: Array, positive: Array, negative: Array, names: Sequence[str]) -> list[Block]:
    positives, negatives = positive.sum(0), negative.sum(0)
    scored = np.flatnonzero((positives > 0) & (negatives > 0))
    if not len(scored):
        return ["No label has both positive and negative test items, so none has a ROC AUC."]
    auc = np.array([_roc_auc(probabilities[positive[:, i], i], probabilities[negative[:, i], i]) for i in scored])
    prevalence = positives[scored] / (positives + negatives)[scored]
    x = Axis.over("prevalence", prevalence, may_be_logarithmic=True)
    chart = Chart("ROC AUC of each label", x, Axis.over("ROC AUC", auc, 0.5, 1))
    chart.guide([x.low, x.high], [0.5, 0.5])
    chart.points(prevalence, auc, BLUE, 6, 0.7)
    pooled = _histograms(probabilities[negative], probabilities[positive], ("negative", "positive"))
    caption = "A label's prevalence is its share of positive items. The dashed line is chance. "
    caption += "The histograms pool all labels."
    if len(scored) < len(names):
        caption += f" Only {len(scored):,} of the {len(names):,} labels have both positive and negative test items."
    rows = [["label", "positive items", "prevalence", "ROC AUC"]]
    for i in _largest(-auc):
        name = clipped(names[scored[i]], LONGEST_ID)
        rows.append([name, f"{positives[scored[i]]:,}", f"{100 * prevalence[i]:.3g}%", f"{auc[i]:.3f}"])
    return [Charts([chart, pooled], caption), Table(rows, "The hardest labels, from the lowest ROC AUC up.")]


def _roc_auc(positives: Array, negatives: Array) -> float:
    """The chance that a positive scores above a negative. A tie counts as half."""
    ordered = np.sort(negatives)
    below, not_above = np.searchsorted(ordered, positives, "left"), np.searchsorted(ordered, positives, "right")
    return float(np.mean(below + not_above) / (2 * len(negatives)))


def _label_list(names: Sequence[str], chosen: Array, priority: Array) -> str:
    """The first few of the chosen labels, and how many more there are."""
    labels = np.flatnonzero(chosen)
    text = ", ".join(clipped(names[i], LONGEST_LABEL) for i in labels[_largest(priority[labels], LABELS_NAMED)])
    if len(labels) > LABELS_NAMED:
        text += f" and {len(labels) - LABELS_NAMED:,} more"
    return text or "–"


def _largest(values: Array, count: int = MISTAKES_SHOWN) -> Array:
    """Their positions, from the largest down."""
    some = np.sort(np.argpartition(-values, count)[:count]) if len(values) > count else np.arange(len(values))
    return some[np.argsort(-values[some], kind="stable")]


def _listed(ids: Sequence[Sequence[object]], columns: dict[str, list[str]], caption: str, numbers: int) -> Table:
    others = [list(columns), *zip(*columns.values(), strict=True)]
    rows = [[*(clipped(name, LONGEST_ID) for name in names), *rest] for names, rest in zip(ids, others, strict=True)]
    return Table(rows, caption, labels=len(rows[0]) - numbers)


def _numbers(values: Array, digits: int = 3) -> list[str]:
    styles = [",.0f" if 10**digits <= abs(value) < 1e12 else f".{digits}g" for value in values]
    return [format(value, style).replace("-", "−") for value, style in zip(values, styles, strict=True)]


def _count(count: int, digits: int) -> str:
    if len(str(count)) <= digits:
        return str(count)
    return f"{count / 1e3:.0f}k" if count < 999_500 else f"{count / 1e6:.1f}M"
