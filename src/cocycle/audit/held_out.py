"""Which items a model may fairly be scored on, and which the baselines learn from."""

import json
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from cocycle.data import Dataset
from cocycle.errors import InputError
from cocycle.ops.pattern import Indices
from cocycle.training import Predictor, Result, load_model
from cocycle.training.metrics import Array

FOLDS = 5
MOST = 0.9
SEEN = ["train", "validation"]


class HeldOut(NamedTuple):
    """Each fold is the items that the baselines are fitted on, and those that they then predict."""

    items: Indices
    folds: list[tuple[Indices, Indices]]
    description: str
    same_data: bool = False


class Record(NamedTuple):
    """What training said beside the model: each item's split and prediction, the metric, and the task in words.

    A model that was ``refitted`` has seen every label, also of the items in no part.
    """

    predictions: pd.DataFrame | None = None
    metric: str | None = None
    task: str | None = None
    refitted: bool = False


def opened(model: Result | Predictor | str | PathLike[str]) -> tuple[Predictor, Record]:
    if isinstance(model, Result):
        return model.model, Record(model.predictions, model.metric, model.task, model.refit_epochs is not None)
    if isinstance(model, Predictor):
        return model, Record()
    predictor, folder = load_model(model), Path(model) if Path(model).is_dir() else Path(model).parent
    table, summary, record = folder / "predictions.csv", folder / "metrics.json", Record()
    try:
        if (path := table).is_file():
            rows = pd.read_csv(table, dtype=str, keep_default_na=False)
            record = Record(rows.set_index(["id", "split"]).reset_index())  # fails without those columns
        if (path := summary).is_file():
            said = json.loads(summary.read_bytes())
            record = Record(record.predictions, str(said["metric"]), str(said["task"]), bool(said.get("refit_epochs")))
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(f"{path} is not as training wrote it ({error}). Restore it, or move it away.") from error
    return predictor, record


def shown_labels(model: Predictor, data: Dataset, training: Record) -> Array | None:
    """For a model that reads labels, the nodes that it was trained on; in data that has none of them, a random half."""
    labels, target, record = model.preprocessor.labels, data.target, training.predictions
    if labels is None or labels.ids is not None or target is None or target.rank != 0:
        return None
    table, trained = pd.DataFrame(data.identify(0)), np.zeros(data.count(0), bool)
    if record is not None and _named_by(record) == _named_by(table):
        trained = _keys(table).isin(_keys(record if training.refitted else record[record["split"] == "train"]))
    if not (trained & target.known).any():
        trained[np.random.default_rng(0).permutation(np.flatnonzero(target.known))[::2]] = True
    return trained


def held_out(data: Dataset, known: Array, table: pd.DataFrame, training: Record, shown: Array | None) -> HeldOut:
    """Compare the ``table`` of today's predictions with those of ``training``.

    If they list the same items, the recorded split is used. Otherwise every labelled item is scored
    unless training may have seen it or its label is ``shown`` to the model, and the baselines
    are cross-validated on the new data.
    """
    assert data.target is not None
    rank, kind = data.target.rank, data.level(data.target.rank, plural=True)
    record = training.predictions
    listed, split, agrees = _recalled(table, record)
    if training.refitted and record is not None:  # its held-out rows have the predictions from before the refit
        same = (split == "train").any() and agrees[split == "train"].mean() > MOST
        split, agrees = np.where(listed, "train", ""), agrees | (listed & same)
    train, test = (np.flatnonzero(known & (split == part)) for part in ("train", "test"))
    named = (data.names if rank is None else data.complex.given_ids) is not None  # else an id is a mere position
    # In a split by time, only the test items were predicted from all the edges.
    same = bool(agrees.mean() > MOST or (len(test) and listed.all() and agrees[test].mean() > MOST))
    seen = np.isin(split, SEEN) & (named | agrees)
    reordered = False
    if record is not None and not named and not same and _found_in(record, table).mean() > MOST:
        reordered, seen = True, _found_in(record[record["split"].isin(SEEN)], table) | training.refitted
    doubt = "" if named or reordered else f" The {kind} have no ids: if it was trained on any, its score flatters it."
    if record is not None and not reordered and len(record) == len(table) and listed.all() and len(train) and len(test):
        said = f"Scored on the {len(test):,} test {kind} of the model's split. "
        said += f"Baselines are fitted on its {len(train):,} training {kind}."
        if not same:
            said += f" The predictions are not those of training, so the data differs.{doubt}"
        return HeldOut(test, [(train, test)], said, same)

    shared = known & seen
    given = known & ~shared & (False if shown is None else shown)
    items, labelled = np.flatnonzero(known & ~shared & ~given), np.flatnonzero(known)
    if len(labelled) < 2 or len(items) == 0:
        return HeldOut(items[:0], [], f"Nothing is scored: too few labelled {kind} are new to the model.")
    said = f"Scored on {len(items):,} labelled {kind}. "
    if given.any():
        said += f"The labels of {given.sum():,} others are shown to the model. "
    if record is None:
        said += "There is no record of the model's split: if it was trained on any of them, its score flatters it. "
    elif reordered:
        said += f"By their predictions, {shared.sum():,} more were seen in training, and are left out. "
    else:
        left_out = f", but {shared.sum():,} more have ids seen there, and are left out" if shared.any() else ""
        said += f"This is not the data of training{left_out}.{doubt} "
    folds = _folds(data.owners(rank), labelled, items)
    return HeldOut(items, folds, f"{said}Baselines are cross-validated here, over {FOLDS} folds.")


def _recalled(table: pd.DataFrame, record: pd.DataFrame | None) -> tuple[Array, Array, Array]:
    """For each item: whether the record lists its id, in which part, and whether with today's prediction."""
    if record is None or record.empty or _named_by(record) != _named_by(table):
        return np.zeros(len(table), bool), np.full(len(table), ""), np.zeros(len(table), bool)
    if _keys(record).equals(_keys(table)) and _agree(record, table)[record["split"] == "test"].any():
        return np.ones(len(table), bool), record["split"].to_numpy(object), _agree(record, table)  # ids may repeat
    seen_first = record.iloc[np.argsort(~record["split"].isin(SEEN).to_numpy(), kind="stable")]
    distinct = seen_first[~_keys(seen_first).duplicated()]  # if an id repeats, any use in training counts
    rows = _keys(distinct).get_indexer(_keys(table))
    listed, found = rows >= 0, distinct.iloc[rows]
    return listed, np.where(listed, found["split"].to_numpy(object), ""), listed & _agree(found, table)


def _folds(owners: Indices, labelled: Indices, asked: Indices) -> list[tuple[Indices, Indices]]:
    """Of whole complexes, if there are enough."""
    units = owners if len(np.unique(owners[labelled])) >= FOLDS else np.arange(len(owners))
    distinct, number = np.unique(units[labelled], return_inverse=True)
    fold = np.full(len(owners), -1)
    fold[labelled] = np.random.default_rng(0).permutation(len(distinct))[number] % FOLDS
    return [(labelled[fold[labelled] != k], asked[fold[asked] == k]) for k in np.unique(fold[asked])]


def _named_by(table: pd.DataFrame) -> list[str]:
    return [name for name in ("complex", "kind", "id") if name in table]


def _keys(table: pd.DataFrame) -> pd.Index:
    """A file may have an apostrophe before an id, to keep it from running in a spreadsheet."""
    columns = [table[name].astype(str).str.lstrip("'") for name in _named_by(table)]
    return pd.MultiIndex.from_arrays(columns)


def _agree(record: pd.DataFrame, table: pd.DataFrame) -> Array:
    then, now = _predictions(record, table)
    return np.asarray(np.isclose(then, now, rtol=1e-4, atol=1e-4 * now.std()).all(1))


def _found_in(record: pd.DataFrame, table: pd.DataFrame) -> Array:
    """Whether each of today's predictions is anywhere in the record."""
    then, now = (values[:, :4] for values in _predictions(record, table))  # a tree is slow in many dimensions
    then, tolerance = np.unique(then[np.isfinite(then).all(1)], axis=0), 1e-5 * abs(now).max()
    return np.isfinite(KDTree(then).query(now, distance_upper_bound=tolerance)[0])


def _predictions(record: pd.DataFrame, table: pd.DataFrame) -> tuple[Array, Array]:
    names = [name for name in table if name.startswith("p_")] or ["prediction"]
    then = record.reindex(columns=names).apply(pd.to_numeric, errors="coerce").to_numpy(float)
    return then, table[names].to_numpy(float)
