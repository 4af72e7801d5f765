"""From SMILES to cell complexes: atoms are nodes, bonds are edges, and rings are 2-cells."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import batched, chain
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from cocycle.data.attributes import SPARSE, Attributes, SparseColumns
from cocycle.data.dataset import Dataset, Molecules
from cocycle.data.molecules import chemistry
from cocycle.data.molecules.chemistry import Described
from cocycle.data.progress import with_progress
from cocycle.errors import TooLarge
from cocycle.ops.pattern import Indices, Pattern, offsets
from cocycle.topology import Complex, Domain
from cocycle.topology.structure import Structure
from cocycle.workers import Workers

MAX_MOLECULES = 1_000_000
CHUNK, FEWEST_IN_PARALLEL = 100, 2000  # fewer molecules are done before workers have started


def dataset_of(spellings: Sequence[str], descriptors: bool) -> Dataset:
    """One that cannot be read keeps its place, as a lone atom."""
    require_few(len(spellings))
    rows, distinct = pd.factorize(np.array(spellings, object))
    described = _described(distinct.tolist(), descriptors)
    molecules = [described[row] for row in rows]
    sizes = np.array([len(one.atoms) for one in molecules])
    ends = np.array([*chain.from_iterable(one.ends for one in molecules)], np.int64).reshape(-1, 2)
    ends = np.sort(ends) + offsets(sizes)[:-1].repeat([len(one.ends) for one in molecules])[:, None]
    order = np.lexsort(ends.T[::-1])
    cells = [Pattern.uniform(ends[order], sizes.sum()), _rings(molecules, offsets(sizes))]
    K = Complex(Structure.single(Domain.CELL, sizes.sum(), cells).regrouped(sizes))
    atoms = _categories([one.atoms for one in molecules], chemistry.ATOM_COLUMNS)
    bonds = _categories([one.bonds for one in molecules], chemistry.BOND_COLUMNS).take(order)
    data = Dataset(
        K, {0: atoms, 1: bonds, 2: _of_rings(K, atoms)}, complex_attributes=_of_whole(molecules, descriptors)
    )
    return replace(data, molecules=Molecules(np.array([one.smiles for one in molecules], object), Attributes()))


def require_few(count: int) -> None:
    if count > MAX_MOLECULES:
        raise TooLarge(f"There are {count:,} molecules, and the limit is {MAX_MOLECULES:,}. Give them in parts.")


def _described(spellings: list[str], descriptors: bool) -> list[Described]:
    chemistry.chem()
    chunks = list(batched(spellings, CHUNK, strict=False))
    with Workers(None if descriptors and len(spellings) >= FEWEST_IN_PARALLEL else 1) as workers:
        results = workers.run(chemistry.describe, descriptors, chunks)
        done = dict(with_progress(results, "Reading molecules", len(chunks), wanted=len(chunks) != 1))
    return [one for chunk in chunks for one in done[chunk]]


def _rings(molecules: Sequence[Described], starts: Indices) -> Pattern:
    """RDKit's. All chordless cycles would give coronene 35 rings for its 7, and a prediction far out of range."""
    rings = [np.add(ring, start) for one, start in zip(molecules, starts, strict=False) for ring in one.rings]
    return Pattern(offsets(list(map(len, rings))), np.concatenate([starts[:0], *rings]), starts[-1])


def _categories(rows: Sequence[list[tuple[Any, ...]]], names: Sequence[str]) -> Attributes:
    """There are few distinct rows, so only those are written as text."""
    kinds: dict[tuple[Any, ...], int] = {}
    numbers = np.array([kinds.setdefault(row, len(kinds)) for row in chain.from_iterable(rows)], np.int64)
    return Attributes(text=pd.DataFrame(list(kinds), columns=list(names)).astype(str)).take(numbers)


def _of_rings(K: Complex, atoms: Attributes) -> Attributes:
    rings = K.structure.members(2)
    aromatic = np.bincount(rings.rows, (atoms.text["aromatic"] == "True").to_numpy()[rings.columns], K.count(2))
    return Attributes(pd.DataFrame({"ring size": rings.sizes * 1.0, "aromatic share": aromatic / rings.sizes}))


def _of_whole(molecules: Sequence[Described], descriptors: bool) -> Attributes:
    """RDKit's descriptors, and as sparse columns the counts of a Morgan fingerprint."""
    values = np.stack([one.descriptors for one in molecules])
    values = np.where(np.abs(values) < np.finfo(np.float32).max, values, np.nan)
    numbers = pd.DataFrame(values, columns=chemistry.descriptor_names()) if descriptors else pd.DataFrame()
    counts = [one.fingerprint for one in molecules]
    entries = np.array([*chain.from_iterable(some.items() for some in counts)], np.int64).reshape(-1, 2)
    shape = len(molecules), chemistry.FINGERPRINT_SIZE
    matrix = scipy.sparse.csr_array((entries[:, 1] * 1.0, entries[:, 0], offsets(list(map(len, counts)))), shape)
    return Attributes(numbers, sparse=SparseColumns([f"{SPARSE}morgan {bit}" for bit in range(shape[1])], matrix))
