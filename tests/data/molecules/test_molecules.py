import gzip
import shutil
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
    assert plain.name == "the DataFrame of molecules"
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


SDF = "".join(
    f"{name}{Chem.MolToMolBlock(Chem.MolFromSmiles(smiles))}>  <note>  (1)\n{note} µM\n\n> <y>\n{y}\n\n$$$$\n"
    for name, smiles, note, y in [
        ("first", "CCO", "> some", 1.5),
        ("wrong", "CN(C)C", "few", 2.5),
        ("third", "C=O", "many", -1),
    ]
).replace(" N   0", " F   0")


@pytest.mark.parametrize(
    ("content", "encoding"),
    [(SDF, "utf-8"), (SDF + "\n \n", "utf-8-sig"), (SDF.replace("\n", "\r\n"), "cp1252"), (SDF[:-6], "utf-8")],
    ids=["plain", "mark and empty lines", "Windows", "no last line"],
)
def test_an_sdf_file_keeps_the_name_of_a_wrong_structure_however_it_is_saved(content, encoding):
    Path("m.sdf.gz").write_bytes(gzip.compress(content.encode(encoding)))
    data = cocycle.load("m.sdf.gz", target="y", ignore="descriptors", encoding=encoding.removesuffix("-sig"))
    assert data.names.tolist() == ["first", "wrong", "third"] and data.molecules.smiles.tolist() == ["CCO", "", "C=O"]
    np.testing.assert_equal(data.target.numbers, [1.5, np.nan, -1])
    assert data.molecules.other_columns.text.note[0] == "> some µM"
    assert f"line {SDF.splitlines().index('wrong') + 1}." in data.notes[0]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("m.sdf", SDF.encode("cp1252"), "encoding="),
        ("m.sdf.gz", gzip.compress(SDF.encode())[:-20], "not a whole gzip file"),
        ("m.smi", b"\n", "holds no molecule"),
        ("m.csv", b"smiles,y\n", "header, but no molecule"),
        ("m.csv", b"structure,y\nCCO,1\n", "`smiles=`"),
    ],
    ids=["encoding", "cut short", "empty", "only a header", "another column"],
)
def test_a_file_that_cannot_be_read_is_refused_with_the_cause(model, name, content, cause):
    Path(name).write_bytes(content)
    with pytest.raises(InputError, match=cause):
        model.predict(name)


@pytest.mark.parametrize(
    "text",
    [
        "# an export\nCCO a b \n\nC[C@H](N)O |&1:1| c\n",
        "CCO\ta b\t1.5\nC[C@H](N)O |&1:1|\tc\t2\n",
        "SMILES y Name\nCCO 1.5 a b\nC[C@H](N)O 2 c\n",
        "assay_id\tid\tsmiles\nT1\ta b\tCCO\nT1\tc\tC[C@H](N)O\n",
    ],
)
def test_files_of_smiles_with_comments_headers_and_extensions(text):
    Path("m.smiles").write_text(text)
    for source in "m.smiles", shutil.make_archive("m", "zip", ".", "m.smiles"):
        data = cocycle.load(source, ignore="descriptors", target="y" if " y " in text else None)
        assert (data.names.tolist(), data.complex.structure.sizes(0).tolist()) == (["a b", "c"], [3, 4])
        assert " y " not in text or data.target.numbers.tolist() == [1.5, 2]


def test_a_table_of_labels_does_not_make_an_invalid_molecule_train():
    labels = pd.DataFrame({"id": ["c", "b", "a"], "y": [3.5, 2.5, 1.5]})
    table = pd.DataFrame({"id": ["a", "b", "c"], "smiles": ["C", "x", "CC"]})
    data = cocycle.load(table, labels=labels, target="y", ignore="descriptors")
    np.testing.assert_equal(data.target.numbers, [1.5, np.nan, 3.5])


def test_new_kinds_of_atom_are_marked_and_need_no_company(caplog):
    model = cocycle.train(cocycle.load(TABLE, target="logS", ignore="descriptors"), **QUICK).model
    table = model.predict(pd.array(["Clc1ccccc1", "Brc1ccccc1", "x", "[Na+].[Cl-]"]))
    assert table.out_of_range.tolist() == [False, True, pd.NA, True]
    unread, unlike = caplog.messages
    assert unread.startswith("1 of 4 molecules cannot be read") and unlike.startswith("2 of 4 molecules are unlike")
    assert model.predict(["[Na+].[Cl-]"]).prediction[0] == pytest.approx(table.prediction[3], abs=1e-6)


def test_atoms_are_embedded_as_they_would_be_alone(model):
    table, alone = model.embed(["x", "c1ccccc1O"], level="node"), model.embed(["c1ccccc1O"], level="node")
    assert table.complex.tolist() == ["x"] + ["c1ccccc1O"] * 7 and table.e0.isna().tolist() == [True] + [False] * 7
    np.testing.assert_allclose(table.filter(regex="^e")[1:], alone.filter(regex="^e"), atol=1e-5)


def test_a_misspelt_column_is_refused_with_those_that_there_are():
    table = TABLE.assign(year=2000)
    with pytest.raises(InputError, match=r"no column 'yaer'.*'year'"):
        cocycle.load(table, target="logS", keep="yaer")
    with pytest.raises(InputError, match=r"no column 'scafold'.*'scaffold', 'year'"):
        cocycle.train(cocycle.load(table, target="logS", ignore="descriptors"), split_by="scafold", **QUICK)


def test_edges_of_several_graphs_may_have_a_column_of_smiles():
    edges = pd.DataFrame({"mol": [1, 1, 2], "source": [0, 1, 0], "target": [1, 2, 1], "smiles": ["CCO", "CCO", "CC"]})
    assert cocycle.load(edges, graph_id="mol").complex.structure.sizes(0).tolist() == [3, 2]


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
