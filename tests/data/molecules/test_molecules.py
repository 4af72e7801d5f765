from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from rdkit import Chem
from rdkit.Chem.Scaffolds.MurckoScaffold import MurckoScaffoldSmiles

import cocycle
from cocycle import Dataset, InputError
from cocycle.data.molecules import chemistry, complexes

CORES = ["c1ccccc1", "C1CCCCC1", "c1ccncc1", "C1CC1", "c1ccc2ccccc2c1", "C1CCOC1", "CC", "c1ccsc1"]
GROUPS = {"C": -0.5, "OC": 1.0, "Cl": -1.0, "N#C": 0.2, "N[C@@H](C)": 0.8}
TABLE = pd.DataFrame(
    [(group + core, effect - len(core) / 5) for core in CORES for group, effect in GROUPS.items()],
    columns=["smiles", "logS"],
)
QUICK = {"epochs": 2, "width": 8, "depth": 1, "progress": False}


@pytest.fixture(scope="module")
def model():
    return cocycle.train(cocycle.load(TABLE, target="logS"), **QUICK).model


def test_atoms_bonds_and_rings():
    data = cocycle.load(["c1ccc2ccccc2c1", "[Na+].[Cl-]", "C", "C12C3C4C1C5C2C3C45", "C/C=C/[C@H](N)O"])
    assert data.complex.structure.counts.tolist() == [[10, 11, 2], [2, 0, 0], [1, 0, 0], [8, 12, 6], [6, 5, 0]]
    atoms, bonds, rings = (data.attributes[rank] for rank in range(3))
    assert sorted(atoms.text.charge[10:12]) == ["-1", "1"] and atoms.text.hydrogens[12] == "4"
    assert rings.numbers.to_numpy()[:2].tolist() == [[6, 1], [6, 1]] and set(atoms.text.chirality) - {"none"}
    (double,) = np.flatnonzero(bonds.text["bond type"] == "DOUBLE")
    assert bonds.text.stereo[double] == "STEREOE" and set(atoms.text.hybridisation[data.complex.edges[double]]) == {
        "SP2"
    }
    assert data.complex_attributes.numbers.MolWt[2] == pytest.approx(16.043)


def test_fused_rings_are_those_that_a_chemist_counts():
    coronene, adamantane = "c1cc2ccc3ccc4ccc5ccc6ccc1c1c2c3c4c5c61", "C1C2CC3CC1CC(C2)C3"
    data = cocycle.load([np.nan, coronene, adamantane, "C1CC2CCC1C2", "C1" + "C" * 18 + "C1"], ignore="descriptors")
    assert data.complex.structure.sizes(2).tolist() == [0, 7, 4, 2, 0]
    assert data.attributes[2].numbers["ring size"].tolist() == [6] * 11 + [5, 5]
    assert not (data.complex.boundary(1).to_scipy() @ data.complex.boundary(2).to_scipy()).count_nonzero()


def test_any_spelling_gives_the_same_prediction(model):
    mol = Chem.MolFromSmiles("N[C@@H](C)c1ccc2ccccc2c1")
    spellings = [
        *Chem.MolToRandomSmilesVect(mol, 5, randomSeed=1),
        Chem.MolToSmiles(Chem.AddHs(mol), kekuleSmiles=True),
    ]
    spellings += ["[NH2:1][C@@H](C)c1ccc2ccccc2c1 ", mol]
    np.testing.assert_allclose(*np.broadcast_arrays(found := model.predict(spellings).prediction, found[0]), atol=1e-6)


@pytest.mark.parametrize("wrong", ["C1CC", "", "C C", "c1cccc1", "ünsinn"])
def test_an_invalid_smiles_costs_its_own_row_alone(model, wrong):
    table = model.predict(["CCO", wrong, "c1ccccc1O"])
    assert table.prediction.isna().tolist() == [False, True, False]
    np.testing.assert_allclose(table.prediction.dropna(), model.predict(["CCO", "c1ccccc1O"]).prediction, atol=1e-6)


def test_an_invalid_smiles_does_not_train_and_is_named_by_its_line():
    table = TABLE.assign(active=(TABLE.logS > -1).astype(int), smiles=TABLE.smiles.mask(TABLE.index == 3, "C(("))
    table.to_csv("m.csv", index=False)
    result = cocycle.train(cocycle.load("m.csv", target="active"), "trees", out="run", progress=False)
    assert any("1 of 40" in note and "line 5" in note for note in result.notes)
    saved = pd.read_csv("run/predictions.csv", dtype=str)
    assert saved.id[3] == "C((" and saved.loc[3, ["split", "prediction", "p_1"]].isna().all()
    assert set(saved.prediction.dropna()) <= {"0", "1"}
    assert "worst-predicted molecules" in Path("run/report.html").read_text(encoding="utf-8")


def test_other_columns_are_features_only_if_kept():
    table = TABLE.assign(guess=np.arange(40.0) % 7, mol_id=[f"m{k}" for k in range(40)])
    plain, kept = (cocycle.load(table, target="logS", keep=keep, ignore="descriptors") for keep in ((), "guess"))
    assert (plain.complex_attributes.names, kept.complex_attributes.names) == ([], ["guess"])
    assert plain.names[1] == "m1" and any("'guess'" in note for note in plain.notes)


def test_scaffolds_and_spellings_stay_on_one_side():
    table = pd.concat([TABLE, TABLE.assign(smiles=[Chem.MolToSmiles(Chem.MolFromSmiles(s)) for s in TABLE.smiles])])
    data = cocycle.load(table.assign(year=np.arange(80) // 10), target="logS", ignore="descriptors")

    def parts(**splitting):
        return cocycle.train(data, "mlp", **splitting, **QUICK).predictions.split

    assert parts(split_by="scaffold").groupby([*map(MurckoScaffoldSmiles, table.smiles)]).nunique().max() == 1
    assert (split := parts().tolist())[:40] == split[40:]
    assert parts(split_by="year").groupby(np.arange(80) // 10).nunique().max() == 1


def test_every_form_gives_the_same_molecules(model):
    molecules = [Chem.MolFromSmiles(each) for each in TABLE.smiles[:6]]
    with Chem.SDWriter("m.sdf") as writer:
        for mol, value in zip(molecules, TABLE.logS, strict=False):
            mol.SetProp("logS", str(value))
            writer.write(mol)
    Path("m.smi").write_text("".join(f"{each} number {k}\n" for k, each in enumerate(TABLE.smiles[:6])))
    Path("bare.txt").write_text("\n".join(TABLE.smiles[:6]))
    TABLE[:6].rename(columns={"smiles": "Canonical_SMILES"}).to_csv("m.csv", sep=";", index=False)
    expected = model.predict(TABLE.smiles[:6]).prediction
    for source in "m.sdf", "m.smi", "bare.txt", "m.csv", molecules, pd.DataFrame({"ROMol": molecules}):
        np.testing.assert_allclose(model.predict(source).prediction, expected, atol=1e-6)
    assert cocycle.load("m.sdf", target="logS").target.numbers.tolist() == pytest.approx(TABLE.logS[:6])
    assert cocycle.load("m.smi").names[1] == "number 1"
    named = cocycle.load(TABLE[:2].set_axis(["structure", "y"], axis=1), smiles="structure")
    assert len(named) == 2 and Dataset.of(["C", "x"], [1.0, 2.0]).target.known.tolist() == [True, False]


def test_workers_give_the_same_features(monkeypatch):
    alone = cocycle.load(TABLE[:8])
    monkeypatch.setattr(complexes, "FEWEST_IN_PARALLEL", 1)
    monkeypatch.setattr(complexes, "CHUNK", 3)
    assert_frame_equal(cocycle.load(TABLE[:8]).complex_attributes.numbers, alone.complex_attributes.numbers)


def test_several_assays_with_gaps_are_compared_and_saved():
    assays = TABLE.assign(a=(TABLE.logS > -1) * 1.0, b=(TABLE.index % 2 * 1.0).where(TABLE.index % 5 > 0))
    data = cocycle.load(assays, target=["a", "b"])
    found = cocycle.compare(data, runs=1, jobs=1, out="best", **QUICK)
    assert {"cin", "gin", "trees"} <= set(found.table.index)
    assert cocycle.predict("best", ["CCO"]).filter(regex="^p_").shape == (1, 2)


def test_without_rdkit_one_message_says_what_to_install(monkeypatch):
    chemistry.chem.cache_clear()
    monkeypatch.setattr(chemistry, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"cocycle\[chem\]"):
        cocycle.load(TABLE)


def test_public_counts(real_data):
    data = cocycle.load(real_data / "molecules/bbbp.csv", target="BBBP", ignore="descriptors")
    assert (len(data), (data.molecules.smiles == "").sum()) == (2050, 11)
