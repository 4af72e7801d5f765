import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.torch
import torch
from pandas.testing import assert_frame_equal

import cocycle
from cocycle import InputError
from cocycle.training import load_pretrained

STORED = Path(__file__).parents[1] / "stored"


@pytest.fixture
def trained(run, pets):
    options = "--epochs 6 --lift cliques --set dropout=0.5 --set walk=3 --set eigenvectors=2 --set maps=orthogonal"
    run(f"train edges.csv --nodes nodes.csv --target label {options} --out run")
    return pd.read_csv("run/predictions.csv").drop(columns="split")


def on(table):
    table.to_csv("new.csv", index=False)
    return cocycle.load("edges.csv", nodes="new.csv")


def test_round_trip_in_a_new_process_without_the_training_files(run_afresh, pets, trained):
    shutil.move("run/model.safetensors", "alone.safetensors")
    shutil.move("edges.csv", "links.csv")
    shutil.rmtree("run")
    Path("nodes.csv").unlink()
    pets.drop(columns="label").to_csv("new.csv", index=False)
    run_afresh("predict alone.safetensors links.csv --nodes new.csv --out p.csv")
    assert_frame_equal(pd.read_csv("p.csv"), trained)
    assert list(trained.columns) == ["id", "prediction", "p_cat", "p_dog", "out_of_range"]


def test_preparation_travels(pets, trained):
    reordered = pets[["id", "colour", "b", "a"]].rename(columns=str.upper).assign(extra=["1", ""] * 30)
    assert_frame_equal(cocycle.predict("run", on(reordered)), trained, atol=1e-6)
    with pytest.raises(InputError, match="no column 'b'"):
        cocycle.predict("run", on(pets.drop(columns="b")))
    with pytest.raises(InputError, match=r"'b'.* as a number"):
        cocycle.predict("run", on(pets.assign(b="tall")))
    K = cocycle.load_model("run").prepare(on(pets.assign(colour="blue")))
    assert K.features[0][:, -3:].unique(dim=0).tolist() == [[1, 0, 0]]
    assert K.rank == 2


def test_categories_that_look_like_numbers_in_a_new_file_stay_categories(run, pets):
    pets.assign(colour=pets.colour.replace("red", "007")).to_csv("nodes.csv", index=False)
    run("train edges.csv --nodes nodes.csv --target label --epochs 1 --out run")
    K = cocycle.load_model("run").prepare(on(pets.assign(colour="007")))
    assert K.features[0][:, -3:].unique(dim=0).tolist() == [[1, 0, 0]]


def test_a_model_of_weighted_edges_asks_for_weights(run, pets):
    pd.read_csv("edges.csv").assign(weight=2).to_csv("weighted.csv", index=False)
    run("train weighted.csv --nodes nodes.csv --target label --epochs 1 --out run")
    assert "weight" in run("predict run edges.csv --nodes nodes.csv --out p.csv", status=2).stderr


def test_damaged_and_newer_files_are_refused(trained):
    path = Path("run/model.safetensors")
    whole = path.read_bytes()
    for contents, message in [
        (whole[:-50], "truncated"),
        (whole[:20], "truncated"),
        (b"", "truncated"),
        (whole[:-1] + bytes([whole[-1] ^ 1]), "checksum"),
        (whole.replace(b'"format_version":"4"', b'"format_version":"9"'), "newer format version 9"),
        (safetensors.torch.save({}), "not written by cocycle"),
    ]:
        path.write_bytes(contents)
        with pytest.raises(InputError, match=message):
            cocycle.load_model("run")


@pytest.mark.parametrize("folder", sorted(STORED.glob("format-*/*/")), ids=lambda path: "/".join(path.parts[-2:]))
def test_models_stored_in_every_format_version_predict_as_they_did(folder):
    data = cocycle.load(folder.parent / "edges.csv", nodes=folder.parent / "nodes.csv")
    expected = pd.read_csv(folder / "predictions.csv").drop(columns="split", errors="ignore")
    predicted = cocycle.predict(folder, data, pairs=expected if "p_link" in expected else None)
    assert_frame_equal(predicted, expected, atol=1e-5)


@pytest.mark.parametrize("name", ["format-1/nsd", "format-2/belief", "format-3/regression"])
def test_stored_labels_and_positions_are_found_by_id_and_other_graphs_are_refused(name):
    folder = STORED / name
    edges, nodes = (pd.read_csv(folder.parent / f"{table}.csv") for table in ("edges", "nodes"))
    found = cocycle.predict(folder, cocycle.load(edges[::-1], nodes=nodes[::-1]))
    expected = pd.read_csv(folder / "predictions.csv").drop(columns="split")
    assert_frame_equal(found.set_index("id").loc[expected.id].reset_index(), expected, atol=1e-4)
    renamed = {old: f"new-{old}" for old in nodes.id}
    with pytest.raises(InputError, match="has 0 of those ids"):
        cocycle.predict(folder, cocycle.load(edges.replace(renamed), nodes=nodes.replace(renamed)))


def test_no_reading_flag_is_repeated(run, pets):
    pd.read_csv("edges.csv").to_csv("bare.csv", header=False, index=False)
    pets.assign(floor=["01", "1", "2"] * 20).to_csv("nodes.csv", index=False)
    data, flags = "bare.csv --nodes nodes.csv", "--names source,target --categorical floor --ignore a"
    run(f"train {data} {flags} --target label --model gauge --set labels=true --set width=8 --epochs 1 --out run")
    for command in ("predict run {} --out p.csv", "embed run {} --out e.csv", "audit run {}", "structures run {}"):
        run(command.format(data))
    assert len(table := pd.read_csv("p.csv")) == 60 and table.label_given.all()
    run("pretrain edges.csv --nodes nodes.csv --ignore label --ignore a --set width=8 --epochs 1 --out net")
    run("embed net edges.csv --nodes nodes.csv --out plain.csv")
    run("embed net edges.csv --nodes nodes.csv --ignore label --ignore a --out flags.csv")
    assert Path("plain.csv").read_text() == Path("flags.csv").read_text()


def test_a_stored_model_gets_its_columns_though_their_names_now_give_them_other_roles(run):
    """It reads the nodes' SUID, split, graph_id and weight, and the edges' id."""
    shutil.copytree(STORED / "columns-2", "old")
    run("predict old/sccn old/edges.csv --nodes old/nodes.csv --out p.csv")
    assert_frame_equal(pd.read_csv("p.csv"), pd.read_csv("old/sccn/predictions.csv").drop(columns="split"), atol=1e-5)


def test_a_feature_stays_one_where_new_data_makes_it_look_like_an_id(run, pets):
    edges = pd.read_csv("edges.csv").assign(id=np.arange(60) % 7)
    edges.to_csv("kinds.csv", index=False)
    run("train kinds.csv --nodes nodes.csv --target label --model sccn --epochs 1 --out run")
    edges[:7].to_csv("few.csv", index=False)
    run("predict run few.csv --nodes nodes.csv --out p.csv")
    model = cocycle.load_model("run")
    assert model.columns[1] == ["id"]
    assert 1 not in cocycle.load("few.csv").attributes or not cocycle.load("few.csv").attributes[1].numeric
    data = cocycle.load("few.csv", nodes="nodes.csv", needed=model.columns)
    assert data.attributes[1].numeric == ["id"]
    assert_frame_equal(pd.read_csv("p.csv"), model.predict(data), atol=1e-5)


@pytest.mark.parametrize("folder", sorted(STORED.glob("pretrained-*/")), ids=lambda path: path.name)
def test_networks_pretrained_in_every_format_version_embed_as_they_did_and_go_on(run, folder):
    pretrained = load_pretrained(shutil.copytree(folder, "run"))
    K = cocycle.graph([(0, 1), (1, 2), (2, 3)], x=torch.eye(4, pretrained.course.input_width))
    assert pretrained.model()(K)[0].detach().numpy() == pytest.approx(np.loadtxt(folder / "embeddings.txt"), abs=1e-4)
    options = "--epochs 2 --set width=8 --set frame_rank=2 --set input_width=8 --set depth=1"
    options += " --set procedure=published"
    shutil.copytree(STORED / "format-2", "data")
    resumed = run(f"pretrain data/edges.csv --nodes data/nodes.csv --ignore label {options} --out run")
    assert "holds 1 of the 2 epochs" in resumed.stderr
    assert len(load_pretrained("run").log) == 2


def test_a_stored_in_context_model_predicts_as_it_did(run):
    """Its views and base predictors are code, and not weights, so this also pins those."""
    shutil.copytree(STORED / "incontext-1", "old")
    run("predict old old/edges.csv --nodes old/nodes.csv --out p.csv")
    assert_frame_equal(pd.read_csv("p.csv").filter(like="p_"), pd.read_csv("old/predictions.csv"), atol=2e-3)
