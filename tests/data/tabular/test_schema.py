"""What files and columns mean: the one reading that fits, or a refusal whose advice gives it."""

import gzip
import json
import re
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import cocycle
from cocycle import InputError
from cocycle.data import Schema
from cocycle.data.summary.leaks import require_no_leaks

RING = "source,target\n" + "".join(f"n{i},n{(i + 1) % 60}\n" for i in range(60))


def load(edges, *nodes, **options):
    Path("edges.csv").write_text(edges)
    for number, text in enumerate(nodes):
        Path(f"t{number}.csv").write_text(text)
    return cocycle.load("edges.csv", nodes=[f"t{number}.csv" for number in range(len(nodes))], **options)


def ring(target="y", y="ab" * 30, **columns):
    options = columns.pop("options", {})
    table = pd.DataFrame({"id": [f"n{i}" for i in range(60)], "y": list(y)} | columns)
    return load(RING, table.to_csv(index=False), target=target, **options)


def rows(data):
    return " ".join("-".join(map(str, pair)) for pair in data.complex.ids[data.pairs.ends])


def advice(*files, **options):
    """Each keyword, with its value, that the refusal offers."""
    with pytest.raises(InputError) as refusal:
        load(*files, **options)
    offered = re.findall(r'`(\w+)=(True|False|"[^`]*")`', str(refusal.value))
    return [{name: json.loads(value.lower() if value[0] != '"' else value)} for name, value in offered]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("caller,callee,start,end\n1,2,2024-01-01 10:00,2024-01-01 10:05\n2,3,2024-01-02,2024-01-03\n", "1-2 2-3"),
        ("source,node1,node2\nweb,a,b\nbook,b,c\n", "a-b b-c"),
        ("target,src,dst\n1,5,6\n0,6,7\n", "5-6 6-7"),
        ("src,dst,target\n5,6,1\n6,7,0\n", "5-6 6-7"),
        ("year,team1,team2\n2020,a,b\n2021,b,c\n", "a-b b-c"),
        ("date,home,away,goals\n2020-01-01,a,b,1\n2020-01-02,b,c,2\n", "a-b b-c"),
        ("time,payer,payee,amount\n1,7,8,1.5\n2,8,9,2.5\n", "7-8 8-9"),
        ("giver,taker,amount,day\na,b,,2024-01-01\nb,c,2,\n", "a-b b-c"),
        ("step,type,nameOrig,nameDest,fraud\n1,x,a,b,0\n2,y,b,c,1\n", "a-b b-c"),
        ("user1,user2,town1,town2\n1,2,Ayr,Ely\n2,3,Ely,Ayr\n", "1-2 2-3"),
        ("Graph of May, by Ann\n1,2\n2,3\n", "1-2 2-3"),
        ("tx_id,sender_id,receiver_id\n1,2,3\n2,3,1\n3,1,2\n", "2-3 3-1 1-2"),
        ("product,flow,exporter,importer\ntea,in,a,b\njam,out,b,c\n", "a-b b-c"),
        ("employee,manager,age\n1,2,1\n2,3,2\n", "1-2 2-3"),
        ("winner,loser\na,b\nb,c\n", "a-b b-c"),
        ("amount,kind,from,to\n1.5,x,7,8\n2.5,y,8,9\n", "7-8 8-9"),
        ("shopper,basket,spent\nann,b1,3\nbob,b2,4\n", "ann-b1 bob-b2"),
        ("source_id,source_name,target_id,target_name\n1,a,2,b\n2,b,3,c\n", "1-2 2-3"),
        ("4 5\n10 11\n11 12\n12 13\n13 10\n10 12\n", "10-11 11-12 12-13 13-10 10-12"),
        ("Friends, as of May\nsource,target,weight\na,b,1\n", "a-b"),
        ("Friends, as of May\nsource,target\na,b\n", "a-b"),
        ("SUID,interaction,name,selected\n5,pp,A (pp) B,false\n6,pd,B (x) (pd) C,false\n", "A-B B (x)-C"),
    ],
)
def test_the_ends_are_found(text, expected):
    assert rows(load(text)) == expected


@pytest.mark.parametrize(
    ("text", "readings"),
    [
        ("caller,callee,start,end\n1,2,30,40\n2,3,40,50\n", {"30-40 40-50", "1-2 2-3"}),
        ("employee,manager,from,to\na,b,2001,2004\nb,c,2004,2009\n", {"2001-2004 2004-2009", "a-b b-c"}),
        ("score_a,score_b,team_a,team_b\n1,2,x,y\n2,1,z,x\n", {"1-2 2-1", "x-y z-x"}),
        ("1385982020 4 6\n1385982040 1 9\n", {"4-6 1-9", "1385982020-4 1385982040-1"}),
        ("31220 158 167\n31240 160 170\n", {"158-167 160-170", "31220-158 31240-160"}),
        ("p,q,r,s,n\nx,u,a,b,1\nx,u,b,c,1\ny,v,c,a,1\n", {"x-u x-u y-v", "a-b b-c c-a"}),
        ("20 1 2\n40 2 3\n60 3 1\n", {"1-2 2-3 3-1", "20-1 40-2 60-3"}),
        ("1,2,5,1400000000\n2,3,-2,1400000600\n", {"1-2 2-3"}),
        ("".join(f"{i} {i + 1} {100 + 20 * i}\n" for i in range(12)), {" ".join(f"{i}-{i + 1}" for i in range(12))}),
        ("source,target,weight\na,b,-1\n", {"a-b"}),
    ],
)
def test_each_piece_of_advice_gives_one_of_the_readings(text, readings):
    assert {rows(load(text, **option)) for option in advice(text)} == readings


def test_a_line_that_may_be_counts():
    text = "3 3\n1 2\n2 3\n3 1\n"
    keep, skip, names = advice(text)
    assert (rows(load(text, **keep)), rows(load(text, **skip, **names))) == ("3-3 1-2 2-3 3-1", "1-2 2-3 3-1")


@pytest.mark.parametrize(
    "times", [(1400000000, 1400000600), (1400000000123, 1400000600123), ("2020-01-01", "2021-01-01"), (1999, 2004)]
)
def test_times_are_no_weights(times):
    data = load("1 2 {}\n2 3 {}\n".format(*times))
    assert (dict(data.complex.weights), data.schema.time, data.edge_times[0] < data.edge_times[1]) == ({}, "time", True)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("user_id,film_id\n1,1\n1,2\n2,1\n", {}),
        ("userId,movieId,rating\n1,1,4.0\n1,2,3\n2,1,1\n", {}),
        ("% bip unweighted\n% 3 2 2\n1 1\n1 2\n2 1\n", {}),
        ("1::1::5::978300760\n1::2::3::978300761\n2::1::3::978300762\n", {"names": "user,item,rating,time"}),
        ("plant,bee\n1,1\n1,2\n2,1\n", {"bipartite": True}),
    ],
)
def test_two_kinds_of_node_share_numbers(text, options):
    data = load(text, **options)
    assert (data.complex.counts, data.node_kinds[data.pairs.ends].tolist(), rows(data)) == (
        (4, 3),
        [[0, 1]] * 3,
        "1-1 1-2 2-1",
    )
    assert len(set(zip(*data.identify(0).values(), strict=True))) == 4


def test_one_kind_or_two():
    text = "plant,bee\n1,2\n2,3\n"
    assert [load(text, **option).complex.counts for option in advice(text)] == [(4, 2), (3, 2)]
    assert load(text, "id,x\n1,0\n2,0\n3,0\n").node_kinds is None
    assert load("user_id,friend_id\n1,2\n2,3\n").complex.counts == (3, 2)
    apart = load("source,target\n" + "".join(f"u{i % 5},i{i % 4}\n" for i in range(15)))
    assert [name[0] for name in apart.complex.ids] == ["ui"[kind] for kind in apart.node_kinds]


def test_each_kind_has_its_own_table():
    edges, users, films = "user_id,film_id\n1,1\n2,1\n", "user_id,age\n2,30\n1,20\n", "film_id,year\n1,1999\n2,2001\n"
    data = load(edges, users, films)
    table = pd.DataFrame(data.identify(0)).join(data.attributes[0].numbers).fillna(0).to_numpy().tolist()
    assert table == [
        ["2", "user_id", 30, 0],
        ["1", "user_id", 20, 0],
        ["1", "film_id", 0, 1999],
        ["2", "film_id", 0, 2001],
    ]
    only_users = load("source,target\nann,tea\nbob,tea\nbob,jam\n", "id,age\nann,20\nbob,30\ncy,40\n")
    assert only_users.node_kinds.tolist() == [0, 0, 0, 1, 1]
    with pytest.raises(InputError, match="may list the nodes of 'user_id' or those of 'film_id'"):
        load(edges, "id,age\n1,20\n2,30\n")


@pytest.mark.parametrize(
    ("lines", "directed", "weights"),
    [
        ("a,b,1 b,c,2", False, [1, 2]),
        ("a,b,1 b,a,1 b,c,2 c,b,2", False, [1, 2]),
        ("a,b,1 b,a,1 b,c,2", True, [2, 2]),
        ("a,b,1 b,a,3 b,c,2 c,b,2", True, [4, 4]),
        ("a,b,1 a,b,3 b,c,", False, [4, 1]),
    ],
)
def test_direction_and_weights(lines, directed, weights):
    text = "source,target,weight\n" + lines.replace(" ", "\n")
    data = load(text)
    assert (cocycle.inspect(data)["directed"], data.complex.weights[1].tolist()) == (directed, weights)
    assert load(text, directed=not directed).directed != directed
    listed = {tuple(line.split(",")[:2]) for line in lines.split()}
    assert set(map(tuple, data.complex.ids[data.arcs()])) == (
        listed if directed else listed | {p[::-1] for p in listed}
    )


@pytest.mark.parametrize(
    "text", ["# Directed graph\n1 2\n", "% asym unweighted\n1 2\n", "Source,Target,Type\n1,2,Directed\n"]
)
def test_a_file_may_say_that_it_is_directed(text):
    assert (load(text).arcs().tolist(), load(text, directed=False).directed) == ([[0, 1]], False)


def test_the_two_ways_of_an_undirected_edge_count_once():
    assert load("source,target,weight\na,b,1\nb,a,1\nb,c,2\n", directed=False).complex.weights[1].tolist() == [1, 2]


def test_a_node_table_of_words_with_no_header():
    (option,) = advice("a,b\nb,c\n", "a,x\nb,y\nc,x\n")
    assert load("a,b\nb,c\n", "a,x\nb,y\nc,x\n", target="label", **option).target.labels.tolist() == list("xyx")


PAYMENTS = """from,to,weight,fee,kind,day
a,b,3,1,card,2024-01-01
b,a,4,,wire,2024-01-09
a,b,1,2,wire,2024-01-03
b,c,1,,,2024-01-02
"""


def test_repeats_are_merged_by_the_stated_rule():
    data = load(PAYMENTS)
    edges = data.attributes[1]
    assert edges.numbers.fillna(-1).to_dict("list") == {
        "fee": [1.5, -1],
        "day": [1704758400, 1704153600],
        "(count)": [3, 1],
    }
    assert (data.complex.weights[1].tolist(), edges.text["kind"].tolist()) == ([8, 1], ["wire", ""])
    assert load(PAYMENTS, merge="max").complex.weights[1].tolist() == [4, 1]
    early = data.with_pairs(data.edge_times < 1704153600)
    assert (early.complex.weights[1].tolist(), early.attributes[1].numbers.to_numpy().tolist()) == (
        [3],
        [[1, 1704067200, 1]],
    )


@pytest.mark.parametrize("seed", range(5))
def test_merging_agrees_with_pandas(seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.integers(1, 200, (40_000, 4)), columns=["source", "target", "weight", "x"])
    data, kept = cocycle.load(table), table[table.source != table.target]
    groups = kept.groupby([kept[["source", "target"]].min(axis=1), kept[["source", "target"]].max(axis=1)])
    found = data.attributes[1].numbers.assign(weight=data.complex.weights[1].numpy())
    found = found.set_index(pd.MultiIndex.from_arrays(np.sort(data.complex.ids[data.complex.edges]).T)).sort_index()
    np.testing.assert_allclose(found, np.c_[groups.x.mean(), groups.size(), groups.weight.sum()])
    assert len(data.arcs()) == len(kept.drop_duplicates(["source", "target"]))


def test_the_exports_of_string_and_neo4j():
    data = load("#node1\tnode2\tnode1_string_id\tnode2_string_id\tscore\nA\tB\t9.A\t9.B\t0.9\nB\tA\t9.B\t9.A\t0.9\n")
    assert (data.directed, data.attributes[1].names, data.attributes[1].numbers["score"].tolist()) == (
        False,
        ["score"],
        [0.9],
    )
    data = load(
        '"_id","_labels","age","_start","_end","_type"\n"0",":A","3",,,\n"1",":B","",,,\n"2",":B","5",,,\n,,,"0","1","R"\n'
    )
    assert (data.complex.counts, data.attributes[0].names, data.attributes[1].names) == (
        (3, 1),
        ["age", "_labels"],
        ["_type"],
    )


def test_node_tables_are_joined():
    data = load("0 1\n1 2\n", "id,y\n2,b\n0,a\n", "id,size\n0,1\n1,2\n2,3\n3,4\n", target="y")
    found = zip(data.complex.ids, data.target.labels.fillna(""), data.attributes[0].numbers["size"], strict=True)
    assert sorted(found) == [("0", "a", 1), ("1", "", 2), ("2", "b", 3), ("3", "", 4)]
    few = load("0 1\n1 2\n", "id,y\n2,b\n0,a\n", target="y")
    assert dict(zip(few.complex.ids, few.target.labels.fillna(""), strict=True)) == {"0": "a", "1": "", "2": "b"}
    with pytest.raises(InputError, match="both have the column 'size'"):
        load("0 1\n", "id,size\n0,1\n1,1\n", "id,size\n0,1\n1,2\n")


@pytest.mark.parametrize(
    ("tables", "names"),
    [
        (["0 7.5 a\n1 8.5 b\n"], "id,x,label"),
        (["0 7.5\n1 8.5\n", "1 b\n0 a\n"], ["id,x", "id,label"]),
        (["0,7.5,1\n1,8.5,2\n", "1 b\n0 a\n"], "id,label"),
        (["0,7.5,1\n1,8.5,2\n", "txId,label\n1,b\n0,a\n"], "id"),
    ],
)
def test_node_tables_with_no_header(tables, names):
    assert advice("0 1\n", *tables) == [{"node_names": "id,label"}]
    data = load("0 1\n", *tables, node_names=names, target="label")
    assert (data.target.labels.tolist(), data.attributes[0].numbers.iloc[:, 0].tolist()) == (["a", "b"], [7.5, 8.5])


def test_the_column_of_ids():
    data = load("0,1\n1,2\n", "id,views,new_id\n77,5,2\n1,6,0\n99,7,1\n")
    assert (data.complex.ids.tolist(), data.attributes[0].names) == (["2", "0", "1"], ["views"])
    both = "id,new_id\n0,1\n1,0\n"
    assert [load("0,1\n", both, **option).complex.ids[0] for option in advice("0,1\n", both)] == ["0", "1"]
    assert load("source,target\nsp|P1|A,sp|P2|B\n", "protein\nsp|P1|A\nsp|P2|B\nsp|P3|C\n").complex.counts == (3, 1)
    with pytest.raises(InputError, match="line 3, column 'id' is ''"):
        load("a,b\n", "age,town,id\n1,Ayr,a\n2,Ely,\n3,Ely,b\n4,Ayr,\n")
    with pytest.raises(InputError, match="name of node 1 is empty"):
        load('"";"";"p";"q"\n"";0;2;3\n"p";2;0;4\n"q";3;4;0\n')


def test_features_as_json():
    Path("f.json.gz").write_bytes(gzip.compress(b'{"0": [4, 9, 9], "2": [1], "1": []}'))
    sparse = load("0,1\n1,2\n", features="f.json.gz").attributes[0].sparse
    assert sparse.matrix.toarray().tolist() == [[0, 1, 1], [0, 0, 0], [1, 0, 0]]


@pytest.mark.parametrize(
    "written",
    [
        ["2024-01-13", "2024-02-01T00:00:00Z"],
        ["13/01/2024", "01/02/2024"],
        ["1/13/24", "2/1/24 12:00 AM"],
        ["13.01.2024", "1.2.2024"],
        ["13 Jan 2024", "Feb 1, 2024"],
        ["2024-01-13 02:00+02:00", "2024/02/01"],
        pd.to_datetime(["2024-01-13", "2024-02-01"]),
    ],
)
def test_dates(written):
    table = pd.DataFrame({"id": [0, 1, 2], "born": [*written, None]})
    nodes = cocycle.load(pd.DataFrame([[0, 1]]), nodes=table).attributes[0]
    assert (list(nodes.dates), nodes.numbers["born"].fillna(0).tolist()) == (["born"], [1705104000, 1706745600, 0])


def test_day_or_month_first():
    table = "id,born,y\n0,01/02/2024,a\n1,03/02/2024,b\n"
    read = [load("0,1\n", table, target="y", **option) for option in advice("0,1\n", table, target="y")]
    assert [data.attributes[0].numbers["born"][0] for data in read] == [1706745600, 1704153600]
    saved = load("0,1\n", table.replace("03/02", "03/22")).schema
    assert load("0,1\n", table, schema=saved).attributes[0].numbers["born"][0] == 1704153600


def test_kinds_of_column():
    remarks = [f"paid rent for flat {i}" for i in range(60)]
    found = cocycle.inspect(ring(x=["", "#DIV/0!", "NA", *range(57)], zip=["01234", "90210", ""] * 20, memo=remarks))
    assert found["columns"]["0"] == {"numeric": ["x"], "categorical": ["zip"], "free text": ["memo"]}
    assert found["gaps"] == ["x", "zip"]
    assert Schema.from_dict(json.loads(json.dumps(found["schema"]))).kind_of("Memo") == "text"


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("is_test", [1, 0]),
        ("test_mask", [True, False]),
        ("isTest", ["yes", "no"]),
        ("holdout", ["x", ""]),
        ("set", ["eval", "train"]),
        ("set", ["te", "tr"]),
        ("part", ["test", ""]),
    ],
)
def test_held_out_nodes_are_the_test(name, values):
    data = ring(**{name: [values[i % 3 > 0] for i in range(60)]})
    assert (data.splits[0].test.tolist(), len(data.splits[0].train)) == (list(range(0, 60, 3)), 40)
    assert not data.attributes[0].names


@pytest.mark.parametrize(
    ("name", "values"),
    [("test", [1, 0, 0]), ("fold", [0, 1, 2]), ("subset", list("ABA")), ("group", ["fit", "fit", "heldout"])],
)
def test_a_column_that_may_be_the_split_is_no_feature_unasked(name, values):
    with pytest.raises(InputError, match=f'may say which items to hold out.*`keep="{name}"`'):
        ring(**{name: values * 20})
    assert ring(**{name: values * 20}, options={"keep": name}).attributes[0].names == [name]


@pytest.mark.parametrize(
    ("mark", "known"), [(-1, [0, 1]), ("unknown", [1, 2]), ("Unlabeled", "ab"), (-9999, [0.5, -1.5]), (999, [0, 1])]
)
def test_a_label_that_may_mean_unknown(mark, known):
    y = [*known, mark, mark, mark] * 12
    with pytest.raises(InputError, match=r"`unlabelled=.*`categorical="):
        ring(y=y)
    assert ring(y=y, options={"unlabelled": mark}).target.known.sum() == 24
    assert ring(y=y, options={"categorical": "y"}).target.known.all()


def test_labels_that_are_in_no_doubt():
    assert ring(y=[-1, 1] * 30).target.known.all()
    assert ring(y=["a", "#REF!", "b", "#DIV/0!"] * 15).target.known.tolist() == [True, False] * 30


@pytest.mark.parametrize("copy", [["no", "yes"] * 30, [7, 3] * 30, [None, 1.5] * 30])
def test_a_recoded_label_is_refused(copy):
    with pytest.raises(InputError, match=r'`ignore="code"`.*`keep="code"`'):
        cocycle.train(ring(code=copy))
    require_no_leaks(ring(code=copy, options={"keep": "code"}))


def test_columns_of_whole_graphs_are_kept():
    labels = pd.DataFrame({"graph_id": ["h", "g"], "y": ["u", "v"], "dose": [2.5, 0.5], "lab": ["p", "q"]})
    whole = load("graph_id,source,target\ng,0,1\nh,0,1\n", labels=labels, target="y").complex_attributes
    assert (whole.numbers.to_dict("list"), whole.text.to_dict("list")) == ({"dose": [0.5, 2.5]}, {"lab": ["q", "p"]})


def test_a_saved_schema_reads_new_files():
    edges, flags = "compound,x1,x2,weight\ng,0,1,1\ng,1,0,3\nh,0,1,1\n", {"graph_id": "compound", "merge": "max"}
    saved = load(edges, "id,code,y\n0,A,u\n1,7,v\n", target="y", **flags).schema
    new = load(edges, "id,code\n0,7\n1,7\n", schema=saved)
    assert (len(new), new.complex.weights[1].tolist(), new.attributes[0].categorical, new.target) == (
        2,
        [3, 1],
        ["code"],
        None,
    )
    assert load("from,to,weight\n0,1,1\n", "id,code,y\n0,A,u\n1,7,\n", schema=saved).target.known.tolist() == [
        True,
        False,
    ]
    for contradiction in (
        {"merge": "sum"},
        {"graph_id": "x1"},
        {"ends": "x2,x1"},
        {"directed": False},
        {"ignore": "code"},
    ):
        with pytest.raises(InputError, match=r"must be read the same way|contradicts"):
            load(edges, "id,code\n0,7\n1,7\n", schema=saved, **contradiction)
    with pytest.raises(InputError, match="no column 'compound'"):
        load(edges.replace("compound", "drug"), schema=saved)


def test_a_saved_schema_applies_to_data_that_was_read_without_it():
    saved = load(PAYMENTS, merge="max", directed=False).schema
    again = cocycle.load(load(PAYMENTS), schema=saved)
    assert (again.complex.weights[1].tolist(), again.directed) == ([4, 1], False)
    grouped = "compound,source,target\ng,0,1\nh,0,1\n"
    with pytest.raises(InputError, match='`graph_id="compound"`'):
        cocycle.load(load(grouped), schema=load(grouped, graph_id="compound").schema)


@pytest.mark.parametrize(
    ("files", "options"),
    [
        (["4 3\n10 11\n11 12\n12 13\n"], {}),
        (["20 3\n10 11\n11 12\n12 13\n"], {"header": True, "names": "source,target"}),
        (["source,target\nb,c\n", "a,21,u\nb,30,v\nc,40,u\n"], {"node_names": "id,age,y", "target": "y"}),
        (["source,target,made\na,b,13/01/2024\n", "id,made\na,1999\nb,2001\n"], {}),
        (["0,1\n", "id,age\n0,5\n1,6\n", "user_id,x,id\n0,1,7\n1,2,8\n"], {}),
        (["0,1\n", "id,ext_id,x\n0,7,1\n1,8,2\n"], {}),
        ([PAYMENTS], {}),
    ],
)
def test_a_schema_gives_its_own_data_again(files, options):
    def contents(data):
        return rows(data), cocycle.inspect(data)["cells"], [some.numbers.to_csv() for some in data.columns.values()]

    data = load(*files, **options)
    assert contents(load(*files, schema=data.schema)) == contents(data)


def test_a_schema_keeps_the_decimal_mark_and_the_order_of_the_ends():
    saved = load("home,away\n0,1\n", "id;income\n0;3.138,50\n1;7\n").schema
    for written, value in (("3.138", 3138), ("1,250", 1.25), ("2.5", 2.5)):
        new = load("away_team,home_team\n0,1\n", f"id;income\n0;{written}\n1;7\n", schema=saved)
        assert (rows(new), new.attributes[0].numbers["income"].tolist()) == ("1-0", [value, 7])
    text = 'source,target,weight\na,b,"1,250"\n'
    assert [load(text, **option).complex.weights[1].item() for option in advice(text)] == [1.25, 1250]


def test_two_kinds_that_were_only_inferred_never_split_a_node():
    saved = load("source,target\n" + "".join(f"p{i % 3},c{i}\n" for i in range(30))).schema
    with pytest.raises(InputError, match="both a source and a target"):
        load(RING, schema=saved)


def test_times_of_day_and_short_years():
    data = load("source,target,time,date\na,b,10:05 PM,31-Jan-55\nb,c,45:10,15-Feb-21\n")
    assert data.schema.time == "date"
    assert data.pairs.columns.numbers.to_dict("list") == {"time": [79500, 162600], "date": [-470793600, 1613347200]}
    frame = pd.DataFrame({"id": [0, 1], "band": pd.cut([1, 9], 2), "took": pd.to_timedelta([1, 2], "s")})
    assert cocycle.load(pd.DataFrame([[0, 1]]), nodes=frame).attributes[0].numbers["took"].tolist() == [1, 2]


def test_saved_names_fit_files_with_or_without_a_header_or_the_target():
    saved = load("1,2,x,5\n2,3,y,6\n", names="from,to,kind,fee", target="kind").schema
    for text in ("7,8,x,5\n", "7,8,5\n", "to,from,fee\n8,7,5\n"):
        new = load(text, schema=saved)
        assert (rows(new), new.attributes[1].names) == ("7-8", ["fee"])


@pytest.mark.parametrize(
    ("name", "target", "counts"),
    [("us-county", "UnemploymentRate", (3234, 9483)), ("twitch-de", "partner", (9498, 153138))],
)
def test_public_tables_as_they_are(real_data, name, target, counts):
    folder = real_data / "tabular" / name
    data = cocycle.load(next(folder.glob("edges*")), nodes=next(folder.glob("[nt]*.csv")), target=target)
    assert (data.complex.counts, "id" in data.attributes[0].names) == (counts, False)
    assert np.isfinite(cocycle.train(data, "gcn", epochs=1, progress=False).test.mean)


def test_a_direction_that_the_source_states_is_not_called_inferred():
    assert cocycle.load(nx.DiGraph([(0, 1)])).schema.inferred == ("bipartite",)
    assert load("0,1\n").schema.inferred == ("directed", "bipartite")
