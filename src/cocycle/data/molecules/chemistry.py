"""All that RDKit is asked: parsing, the features of atoms, bonds and molecules, scaffolds and drawings."""

from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cocycle.errors import InputError

ATOM_COLUMNS = "element", "degree", "charge", "hydrogens", "hybridisation", "aromatic", "chirality", "in ring"
BOND_COLUMNS = "bond type", "conjugated", "stereo", "in ring"
FINGERPRINT_SIZE, FINGERPRINT_RADIUS = 1024, 2
LONGEST_RING = 18
MAX_ATOMS = 1000  # some descriptors take time with the cube of this
PLACEHOLDER = "*"  # a lone atom, which keeps the row of what cannot be read


class Described(NamedTuple):
    """One molecule. ``smiles`` is canonical, and the atoms are in its order; or empty, if it could not be read."""

    smiles: str
    atoms: list[tuple[Any, ...]]
    ends: list[tuple[int, int]]
    bonds: list[tuple[Any, ...]]
    rings: list[tuple[int, ...]]
    descriptors: NDArray[np.float64]
    fingerprint: dict[int, int]


@cache
def chem() -> Any:
    if find_spec("rdkit") is None:
        raise InputError('Molecules need RDKit, which is not installed. Run: pip install "cocycle[chem]"')
    from rdkit import Chem

    return Chem


def is_molecule(value: Any) -> bool:
    return any(kind.__name__ == "Mol" and kind.__module__.startswith("rdkit") for kind in type(value).__mro__)


def descriptor_names() -> list[str]:
    chem()
    from rdkit.Chem import Descriptors

    return [name for name, _ in Descriptors.descList]


def describe(descriptors: bool, spellings: Sequence[str]) -> list[Described]:
    """Each is read again from its canonical SMILES, so that every spelling gives the very same numbers."""
    Chem = chem()
    from rdkit.Chem import Descriptors, rdFingerprintGenerator

    morgan = rdFingerprintGenerator.GetMorganGenerator(radius=FINGERPRINT_RADIUS, fpSize=FINGERPRINT_SIZE)
    found = []
    with Chem.rdBase.BlockLogs():
        for spelling in spellings:
            mol = _parsed(smiles := canonical(spelling))
            smiles, mol = ("", _parsed(PLACEHOLDER)) if mol is None else (smiles, mol)
            atoms = [mol.GetAtomWithIdx(number) for number in range(mol.GetNumAtoms())]
            bonds = [mol.GetBondWithIdx(number) for number in range(mol.GetNumBonds())]
            found.append(
                Described(
                    smiles,
                    [_of_atom(atom) for atom in atoms],
                    [(bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()) for bond in bonds],
                    [(b.GetBondType().name, b.GetIsConjugated(), b.GetStereo().name, b.IsInRing()) for b in bonds],
                    [ring for ring in mol.GetRingInfo().AtomRings() if len(ring) <= LONGEST_RING],
                    np.array([*Descriptors.CalcMolDescriptors(Chem.Mol(mol), np.nan).values()] if descriptors else []),
                    morgan.GetCountFingerprint(mol).GetNonzeroElements(),
                )
            )
    return found


def canonical(spelling: str) -> str:
    """Empty if it is no molecule. Numbers that only map atoms across a reaction are dropped."""
    if (mol := _parsed(spelling)) is None:
        return ""
    for atom in mol.GetAtoms() if ":" in spelling else ():
        atom.SetAtomMapNum(0)
    return chem().MolToSmiles(mol)


def scaffold(smiles: str) -> str:
    """That of Bemis and Murcko: the rings, and the chains between them. It is empty for a molecule with no ring."""
    from rdkit.Chem.Scaffolds import MurckoScaffold

    return "" if (mol := _parsed(smiles)) is None else MurckoScaffold.MurckoScaffoldSmiles(mol=mol)


def written(mol: Any) -> str:
    """Its SMILES. That is empty for anything else, such as the None that RDKit gives for what it cannot read."""
    return chem().MolToSmiles(mol) if is_molecule(mol) and mol.GetNumHeavyAtoms() <= MAX_ATOMS else ""


def properties(mol: Any) -> dict[str, str]:
    return {name: mol.GetProp(name) for name in ("_Name", *mol.GetPropNames()) if mol.HasProp(name)}


def from_mol_block(block: str) -> str:
    with chem().rdBase.BlockLogs():
        return written(chem().MolFromMolBlock(block))


def drawing(spellings: Sequence[str], legends: Sequence[str]) -> str:
    """A grid of molecules, as SVG."""
    from rdkit.Chem.Draw import rdMolDraw2D

    columns, width, height = min(len(spellings), 3), 280, 220
    canvas = rdMolDraw2D.MolDraw2DSVG(columns * width, -(-len(spellings) // columns) * height, width, height)
    canvas.DrawMolecules([_parsed(each) for each in spellings], legends=list(legends))
    canvas.FinishDrawing()
    return canvas.GetDrawingText()


def _parsed(spelling: str) -> Any:
    """RDKit would take what follows a space for a name, and so read "C C" as methane."""
    options = chem().SmilesParserParams()
    options.parseName = False
    with chem().rdBase.BlockLogs():
        mol = chem().MolFromSmiles(spelling, options) if spelling.isascii() else None
    return mol if mol is not None and 0 < mol.GetNumAtoms() <= MAX_ATOMS else None


def _of_atom(atom: Any) -> tuple[Any, ...]:
    return (
        atom.GetSymbol(),
        atom.GetDegree(),
        atom.GetFormalCharge(),
        atom.GetTotalNumHs(),
        atom.GetHybridization().name,
        atom.GetIsAromatic(),
        atom.GetProp("_CIPCode") if atom.HasProp("_CIPCode") else "none",
        atom.IsInRing(),
    )
