"""Permutation importance (Breiman, 2001): how much worse the validation score is once an input is shuffled."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import torch

from cocycle.data import Attributes, Dataset
from cocycle.data.target import PAIRS
from cocycle.ops import Pattern
from cocycle.ops.pattern import Indices
from cocycle.topology import Domain
from cocycle.training.ensemble_predictor import weighted_mean
from cocycle.training.metrics import Array
from cocycle.training.predictor import Predictor
from cocycle.training.tasks import Fold
from cocycle.training.tasks.fold import VALIDATION

EDGES, SPARSE = "(edges)", "(sparse features)"
FEWEST_PASSES, MOST_PASSES = 3, 40
MOST_WORK, OVERHEAD = 6_000_000, 30_000  # in nodes: of all the passes, and of starting one


def affordable_passes(model: Predictor, data: Dataset) -> int:
    """A higher cell costs about a tenth of a node, and the in-context model as much as three networks."""
    nodes, *cells = data.complex.counts
    models = sum(3 if part.architecture.in_context else 1 for _, part in model.parts)
    return min(MOST_WORK // (models * (OVERHEAD + nodes + sum(cells) // 10)), MOST_PASSES)


def importance(model: Predictor, fold: Fold, device: torch.device) -> pd.Series:
    """By input, the most important first. Where there are too many columns for a pass each, they go in groups."""
    fold = replace(fold, task=model.task).at(VALIDATION)
    data, items, rng = fold.data, fold.split.validation, np.random.default_rng(0)
    weights, models = zip(*model.parts, strict=True)
    lifted = [each.preprocessor.structure(data) for each in models]
    pairs = None if fold.fitted_pairs is None else fold.fitted_pairs[items]

    def score(each: Sequence[Predictor], source: Dataset, seen: Sequence[Dataset], rows: Array = items) -> float:
        found = [one.apply(source, own, device, pairs) for one, own in zip(each, seen, strict=True)]
        predicted = weighted_mean(found, weights)
        return fold.metric.signed(fold.metric(predicted if pairs is not None else predicted[rows], fold.truth[items]))

    passes = max(affordable_passes(model, data), FEWEST_PASSES)
    scores, intact = {}, score(models, data, lifted)
    for title, rank, names in _groups(data, models, passes):
        order = rng.permutation(data.count(rank))
        scores[title] = score(models, data, [_shuffled(own, rank, names, order) for own in lifted])
    if fold.transductive and any(data.complex.counts[1:]):  # each node moves to another's place, with all it has
        order, own = rng.permutation(data.count(0)), data.columns_of(0)
        places, moved = np.argsort(order), [_shuffled(each, 0, [*own.names, SPARSE], order) for each in lifted]
        scores[EDGES] = score([_with_labels_at(each, places) for each in models], data, moved, places[items])
    elif fold.rank is None and data.complex.domain is Domain.GRAPH and data.count(1) and not data.directed:
        redrawn = _with_random_edges(data, rng)
        scores[EDGES] = score(models, redrawn, [each.preprocessor.structure(redrawn) for each in models])
    return (intact - pd.Series(scores, dtype=float)).sort_values(ascending=False, kind="stable")


def _groups(data: Dataset, models: Sequence[Predictor], passes: int) -> Iterator[tuple[str, int | None, list[str]]]:
    """A title, a rank and some of its columns, for those that the models read."""
    read = {name for model in models for names in model.columns.values() for name in names}
    read |= {name for model in models if (own := model.preprocessor.items) for name in own.columns.names}
    tables = {rank: [name for name in some.names if name in read] for rank, some in data.columns.items()}
    if data.target is None or data.target.rank != PAIRS:
        tables.pop(PAIRS, None)
    total = sum(map(len, tables.values()))
    size = 1 if total <= passes else total if total > 4 * passes else -(-total // passes)
    for rank, names in tables.items():
        owner = "" if rank == 0 else f"{data.level(rank)}: "
        for some in (names[start : start + size] for start in range(0, len(names), size)):
            yield owner + (some[0] if len(some) == 1 else f"{some[0]} to {some[-1]}"), rank, some
    if data.columns_of(0).sparse:
        yield SPARSE, 0, [SPARSE]


def _shuffled(data: Dataset, rank: int | None, names: Sequence[str], order: Indices) -> Dataset:
    own = data.columns_of(rank)
    if data.count(rank) != len(order):  # a lifting has replaced those cells
        return data
    moved = own.take(order)

    def mixed(kept: pd.DataFrame, shuffled: pd.DataFrame) -> pd.DataFrame:
        chosen = kept.columns.isin(names)
        return pd.concat([kept.loc[:, ~chosen], shuffled.loc[:, chosen]], axis=1)[kept.columns] if any(chosen) else kept

    changed: Attributes = replace(own, numbers=mixed(own.numbers, moved.numbers), text=mixed(own.text, moved.text))
    return data.with_columns({rank: replace(changed, sparse=moved.sparse) if SPARSE in names else changed})


def _with_labels_at(model: Predictor, places: Indices) -> Predictor:
    labels = model.preprocessor.labels
    moved = labels and replace(labels, nodes=places[labels.nodes])
    return replace(model, preprocessor=replace(model.preprocessor, labels=moved))


def _with_random_edges(data: Dataset, rng: np.random.Generator) -> Dataset:
    """Each graph keeps its nodes and its number of edges."""
    S, edges = data.complex.structure, []
    for first, nodes, count in zip(S.starts(0), S.sizes(0), S.sizes(1), strict=False):
        numbers = rng.choice(nodes * (nodes - 1) // 2, count, replace=False)
        higher = ((1 + np.sqrt(1 + 8 * numbers)) // 2).astype(np.int64)
        edges.append(first + np.stack([numbers - higher * (higher - 1) // 2, higher], axis=1))
    pattern = Pattern.uniform(np.unique(np.concatenate(edges), axis=0), S.count(0))
    structure = replace(S, cells=(pattern,), origin=None, signs={})
    return replace(data, complex=replace(data.complex, structure=structure), pairs=None)
