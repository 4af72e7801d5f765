"""What the scores mean, in plain sentences. Every difference is paired by split."""

from typing import NamedTuple

import numpy as np

from cocycle.catalogue import Architecture
from cocycle.catalogue.graphs import MLP
from cocycle.data import Dataset
from cocycle.topology import Domain
from cocycle.training.experiment import FEATURES, TREES
from cocycle.training.features.encodings import is_encoding
from cocycle.training.leaderboard import WITHOUT_EDGES, Difference, Leaderboard, ModelScores
from cocycle.training.results import TITLES, Evaluation, Score

STRUCTURE = "Did the structure help?"
SHEAF, CELLS = "Did the sheaf help?", "Did higher-order cells help?"
UNTESTED = (
    "Not tested: that takes a plain network in the residual trunk. Run `compare` with sage or gin among the models."
)
UNTRAINED = ("label_propagation", "adamic_adar", "constant")


class Scale(NamedTuple):
    """How the scores of one result are compared and written."""

    sign: float
    style: str

    @classmethod
    def of(cls, result: Evaluation) -> "Scale":
        return cls(result.fold.metric.signed(1), result.test.style)

    def lead(self, ours: Score, theirs: Score) -> Score:
        """Above 0 where ours is the better."""
        return Difference.between(ours, theirs) if self.sign > 0 else Difference.between(theirs, ours)

    def number(self, value: float, signed: bool = False) -> str:
        return f"{value:{'+' if signed else ''}z{self.style}}".replace("-", "−")

    def spread(self, score: Score, signed: bool = False) -> str:
        margin = f" ± {self.number(score.interval[1] - score.mean)}" if score.interval else ""
        return self.number(score.mean, signed) + margin

    def judge(self, name: str, ours: Score, rival: str, theirs: Score) -> str:
        """Yes or no only where the 95% interval of the difference leaves out 0."""
        lead = self.lead(ours, theirs)
        size = self.spread(lead if lead.mean > 0 else self.lead(theirs, ours))
        gap = f"{name} is {'ahead of' if lead.mean > 0 else 'behind'} {rival} by {size}"
        if tie := np.isclose(ours.mean, theirs.mean, rtol=1e-12, atol=0):
            gap = f"{name} ties with {rival}"
        if lead.interval is None:
            return f"On this one split, {gap}."
        answer = "Yes" if lead.interval[0] > 0 else "No" if lead.interval[1] < 0 else "Not clearly"
        chance = " That could be chance." if answer == "Not clearly" and not tie else ""
        return f"{answer}. {gap}, and wins on {sum(run > 0 for run in lead.runs)} of {len(lead.runs)} runs.{chance}"


def of_result(result: Evaluation) -> dict[str, str]:
    """Answers, by their questions."""
    model = result.candidate.wanted.architecture
    said = {"How good is it?": _score(result)} | _structure(result, result.name, result.test, model, FEATURES)
    if model.has_sheaf or model.domain is not Domain.GRAPH:
        said[SHEAF if model.has_sheaf else CELLS] = UNTESTED
    return _with_baselines(said, result)


def of_comparison(comparison: Leaderboard) -> dict[str, str]:
    """Models are picked by their validation scores, and then compared by their test scores."""
    won, (best, *others) = comparison.winner, comparison.models
    scale = Scale.of(won)
    said = {"Which model?": f"{best.name} has the best mean validation score. {_score(won)}"}
    if second := next((model for model in others if not model.weights), None):
        said["Does it beat the runner-up?"] = scale.judge(best.name, best.test, second.name, second.test)
    passing = [model for model in comparison.models if not model.features_only and not model.weights]
    first, equal = comparison.best_single, WITHOUT_EDGES if WITHOUT_EDGES in won.baselines else FEATURES
    said |= _structure(won, first.name, first.test, first.architecture, equal)
    networks = [model for model in passing if model.architecture.trains]
    of_graphs = [model for model in networks if model.architecture.domain is Domain.GRAPH]
    plain = [model for model in of_graphs if not model.architecture.has_sheaf]
    sheaves = [model for model in networks if model.architecture.has_sheaf]
    for question, ours, rivals in (
        (SHEAF, sheaves, plain),
        (CELLS, [m for m in networks if m not in of_graphs], of_graphs),
    ):
        if ours:
            said[question] = _against_equal(scale, ours, rivals, won.baselines.get(TREES))
    if CELLS in said and said[CELLS] != UNTESTED and won.experiment.data.complex.domain is Domain.GRAPH:
        said[CELLS] += " The data is a graph, so those cells come from a lifting."
    return _with_baselines(said, won)


def _against_equal(scale: Scale, ours: list[ModelScores], rivals: list[ModelScores], trees: Score | None) -> str:
    """The best of some models against the strongest rival. Without one in the trunk, a lead would prove little."""
    if not any(rival.architecture.on_trunk for rival in rivals):
        return UNTESTED
    best = ours[0]
    said = [scale.judge(best.name, best.test, f"{rivals[0].name}, the strongest plain network,", rivals[0].test)]
    deep, rival = ([model for model in some if model.architecture.on_trunk] for some in (ours, rivals))
    if not deep:
        said.append(f"{best.name} is not in the residual trunk, so more than that differs; trunk=true puts it there.")
    elif (deep[0].name, rival[0].name) != (best.name, rivals[0].name):
        said.append(f"In the same trunk: {scale.judge(deep[0].name, deep[0].test, rival[0].name, rival[0].test)}")
    if any(model.hurried for model in (*ours, *rivals)):
        said.append("Some were cut short to keep to the time, which favours the fast.")
    if trees is not None:
        said.append(f"Against trees: {scale.judge(best.name, best.test, TREES, trees)}")
    return " ".join(said)


def _score(result: Evaluation) -> str:
    scale, runs = Scale.of(result), len(result.test.runs)
    score = f"Its test {result.metric} is {scale.spread(result.test)}"
    better = f"{'higher' if scale.sign > 0 else 'lower'} is better"
    if runs > 1:
        return f"{score} (mean and 95% interval over {runs} runs; {better})."
    return f"{score} ({better}). One run cannot tell a lead from chance; `runs=` or `folds=` gives intervals."


def _structure(result: Evaluation, name: str, test: Score, model: Architecture, baseline: str) -> dict[str, str]:
    """Against a ``baseline`` that differs only in reading no edges. It is blind to them unless it gets encodings."""
    scale, features = Scale.of(result), result.baselines[baseline]
    rival = "an MLP in the same trunk" if model.on_trunk else "an MLP"
    rival = f"{rival} on the same inputs" if model.trains else "the same model without edges"
    encoded = bool(str(result.model.preprocessor.structure.encodings))
    said, judged = {}, scale.judge(name, test, rival, features)
    if encoded and not _has_features(result.lifted):
        constant = scale.judge(name, test, "the best constant", result.baselines["constant"])
        said[STRUCTURE] = f"{constant} The data has no features, so the structure is all there is to learn from."
    if type(model) is MLP:
        return said or {STRUCTURE: "Not tested: an MLP passes no messages. Compare it with another model."}
    if result.experiment.pretrained is not None:
        judged += " The difference includes the effect of pretraining."
    if result.settings["labels"] and name == result.name and model.trains:
        judged += " Unlike the MLP, it also reads the training labels of other nodes."
    if encoded:
        return said | {"Did passing messages help?": f"{judged} Those inputs include encodings of the structure."}
    return {STRUCTURE: judged.replace("the same inputs", "the features alone")}


def _has_features(data: Dataset) -> bool:
    """Apart from encodings, and from columns that never vary."""
    tables = data.attributes.values()
    numbers = (some.numbers[name] for some in tables for name in some.numeric if not is_encoding(name))
    varying = (column.max() > column.min() for column in numbers)
    return bool(data.complex.flows) or any(some.sparse or not some.text.empty for some in tables) or any(varying)


def _with_baselines(said: dict[str, str], result: Evaluation) -> dict[str, str]:
    scale = Scale.of(result)
    if TREES in result.baselines and result.name != TREES:
        judged = scale.judge(result.name, result.test, "trees (LightGBM)", result.baselines[TREES])
        said = said | {"Does it beat gradient-boosted trees?": judged}
    untrained = [name for name in UNTRAINED if name in result.baselines]
    best = max(untrained, key=lambda name: scale.sign * result.baselines[name].mean)
    rival = "the best constant" if best == "constant" else TITLES[best]
    judged = scale.judge(result.name, result.test, rival, result.baselines[best])
    if any(judged in answer for answer in said.values()):
        return said
    return said | {"Does it beat the best baseline that learns nothing?": judged}
