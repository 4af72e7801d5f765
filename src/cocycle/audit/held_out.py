"""Which items a model may fairly be scored on, and which the baselines learn from."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from cocycle.data import Dataset
from cocycle.errors import InputError
from cocycle.ops.pattern import Indices
from cocycle.training.metrics import Array

FOLDS = 5


class HeldOut(NamedTuple):
    """Each fold is the items that the baselines are fitted on, and those that they then predict."""

    items: Indices
    folds: list[tuple[Indices, Indices]]
    description: str


def read_record(path: Path) -> pd.DataFrame | None:
    """The predictions that training wrote, with the split of each item."""
    if not path.is_file():
        return None
    try:
        record = pd.read_csv(path, dtype=str, keep_default_na=False)
    except ValueError as error:
        raise InputError(f"{path} cannot be read ({str(error).strip()}). Restore it, or train again.") from error
    if not {"id", "split", "prediction"} <= set(record):
        raise InputError(f"{path} lacks the columns id, split and prediction. Restore it, or train again.")
    return record


def held_out(data: Dataset, known: Array, table: pd.DataFrame, record: pd.DataFrame | None) -> HeldOut:
    """Compare the ``table`` of today's predictions with the ``record`` of training.

    If they list the same items, the recorded split is used. Otherwise every labelled item is scored
    unless training may have seen it, and the baselines are cross-validated on the new data.
    """
    assert data.target is not None
    rank = data.target.rank
    kind, split, agrees = data.level(rank, plural=True), np.full(len(table), ""), np.zeros(len(table), bool)
    if record is not None and ("complex" in record) == ("complex" in table):
        then, now = _keys(record), _keys(table)
        seen = record["split"].isin(["train", "validation"]).to_numpy()
        first = np.argsort(~seen, kind="stable")  # if an id repeats, any use in training counts
        first = first[~then[first].duplicated()]
        rows = np.append(first, -1)[then[first].get_indexer(now)]
        split = np.where(rows < 0, "", record["split"].to_numpy(object)[rows])
        agrees = (rows >= 0) & _agree(record.iloc[rows], table)
        train, test = (np.flatnonzero(known & (split == part)) for part in ("train", "test"))
        if len(record) == len(table) and (rows >= 0).all() and len(train) and len(test):
            said = f"Scored on the {len(test):,} test {kind} of the model's split. "
            said += f"Baselines are fitted on its {len(train):,} training {kind}."
            changed = " The ids are those of training, but the predictions are not, so the data differs."
            return HeldOut(test, [(train, test)], said + changed * bool(agrees.mean() < 0.9))

    named = (data.names if rank is None else data.complex.given_ids) is not None  # else an id is a mere position
    excluded = known & np.isin(split, ["train", "validation"]) & (named | agrees)
    items, labelled, owners = np.flatnonzero(known & ~excluded), np.flatnonzero(known), data.owners(rank)
    units = owners if len(np.unique(owners[labelled])) >= FOLDS else np.arange(len(known))
    fold = np.full(len(known), -1)
    distinct, number = np.unique(units[labelled], return_inverse=True)
    fold[labelled] = np.random.default_rng(0).permutation(len(distinct))[number] % FOLDS
    folds = [(labelled[fold[labelled] != k], items[fold[items] == k]) for k in np.unique(fold[items])]
    if len(labelled) < 2 or len(items) == 0:
        return HeldOut(items[:0], [], f"Nothing is scored: too few labelled {kind} are new to the model.")
    if record is None:
        why = "There is no record of the model's split, so if it was trained on any of them, its score flatters it"
    else:
        why = (
            "This is not the data of training"
            + f"; {excluded.sum():,} {kind} that it shares with that are left out" * bool(excluded.any())
        )
    said = f"Scored on {len(items):,} labelled {kind}. {why}. Baselines are cross-validated here, over {FOLDS} folds."
    return HeldOut(items, folds, said)


def _keys(table: pd.DataFrame) -> pd.Index:
    """A file may have an apostrophe before an id, to keep it from running in a spreadsheet."""
    columns = [table[name].astype(str).str.lstrip("'") for name in ("complex", "id") if name in table]
    return pd.MultiIndex.from_arrays(columns)


def _agree(record: pd.DataFrame, table: pd.DataFrame) -> Array:
    names = [name for name in table if name.startswith("p_")] or ["prediction"]
    then = record.reindex(columns=names).apply(pd.to_numeric, errors="coerce").to_numpy(float)
    now = table[names].to_numpy(float)
    return np.isclose(then, now, rtol=1e-4, atol=1e-4 * now.std()).all(1)
