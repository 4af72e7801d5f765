import os
import random
from pathlib import Path

import pytest

import cocycle
from cocycle import InputError

EDGES = "source,target,weight\nann,bob,1.5\nbob,cé,2\ncé,ann,0.25\n"
NODES = "id,age,colour,label\nann,31.5,red,cat\nbob,40,blue,dog\ncé,22,red,cat\ndan,7.25,green,\n"


def load(edges, nodes=None, **options):
    Path("edges.csv").write_bytes(edges.encode() if isinstance(edges, str) else edges)
    if nodes is not None:
        Path("nodes.csv").write_bytes(nodes.encode())
    return cocycle.load("edges.csv", nodes=None if nodes is None else "nodes.csv", **options)


def understood(data):
    K, nodes = data.complex, data.attributes[0]
    categories = nodes.text[nodes.categorical].to_numpy().tolist()
    return (
        K.cells(1),
        K.weights[1].tolist(),
        nodes.numbers.to_numpy().tolist(),
        categories,
        data.target.labels.dropna().tolist(),
    )


def with_header(change):
    return lambda text: change(text.partition("\n")[0]) + "\n" + text.partition("\n")[2]


def each_line(change):
    return lambda text: "".join(change(i, line) + "\n" for i, line in enumerate(text.splitlines()))


SAVED_AS = {
    "BOM and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "old Mac": lambda text: text.replace("\n", "\r"),
    "tabs": lambda text: text.replace(",", "\t"),
    "semicolons and decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "spaces after commas": lambda text: text.replace(",", ", "),
    "shouting header": with_header(lambda header: header.upper().replace(",", " , ")),
    "empty rows": lambda text: "\n" + text.replace("\n", "\n\n  \n,,\n"),
    "no last newline": str.rstrip,
    "title": lambda text: "Friends of 2026\n\n" + text,
    "padded title": lambda text: "Friends" + "," * text.partition("\n")[0].count(",") + "\n" + text,
    "comments": lambda text: "# made by me, today\n# source: a survey\n" + text,
    "trailing commas": each_line(lambda _, line: line + ",,"),
    "all quoted": each_line(lambda _, line: '"' + line.replace(",", '","') + '"'),
    "pandas index": each_line(lambda i, line: f"{i - 1 if i else ''},{line}"),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_files_as_people_save_them(form):
    assert understood(load(SAVED_AS[form](EDGES), SAVED_AS[form](NODES), target="label")) == (
        [("ann", "bob"), ("ann", "cé"), ("bob", "cé")],
        [1.5, 0.25, 2],
        [[31.5], [40], [22], [7.25]],
        [["red"], ["blue"], ["red"], ["green"]],
        ["cat", "dog", "cat"],
    )


@pytest.mark.parametrize("header", ["", "source,target\n", "From,To\n"])
def test_ids_are_text(header):
    K = load(header + "007,7\n7,NA\n9007199254740992,9007199254740993\n").complex
    assert K.counts == (5, 3)
    assert set(K.ids) == {"007", "7", "NA", "9007199254740992", "9007199254740993"}


def test_join_by_id():
    data = load("a,b\n", "id,value\nb,2\nc,3\na,1\n")
    assert data.complex.counts == (3, 1)
    assert sorted(data.attributes[0].numbers["value"][data.complex.edges[0]]) == [1, 2]
    with pytest.raises(InputError, match=r"edges.csv, line 4 .*'z'"):
        load("source,target\na,b\n\na,z\n", "id,value\nb,2\nc,3\na,1\n")
    with pytest.raises(InputError, match=r"nodes.csv, line 5 .*'a'"):
        load("a,b\n", "Title\nid,value\na,2\nb,3\na,1\n")


def test_spreadsheet_exports():
    assert load('\ufeffsource,target\r\n"x, y",z\r\n\r\n').complex.cells(1) == [("x, y", "z")]


@pytest.mark.parametrize("value", ["inf", "1O", "1e999", '"1,234"', "5%"])
def test_a_feature_that_is_no_number_is_refused_by_line_and_column(value):
    with pytest.raises(InputError, match=r"nodes.csv, line 3, column 'size'"):
        load("a,b\n", f"id,size,label\na,1,cat\nb,{value},\nc,2,dog\n", target="label")


def test_nothing_is_read_from_a_stale_cache():
    assert cocycle.inspect(load("0,1\n1,2\n2,0\n"), "cliques")["cells"] == [3, 3, 1]
    stamp = Path("edges.csv").stat()
    Path("edges.csv").write_text("0,1\n1,2\n2,3\n")
    os.utime("edges.csv", ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    assert cocycle.inspect("edges.csv", "cliques")["cells"] == [4, 3, 0]
    assert cocycle.inspect("edges.csv", "cliques:rank=3")["cells"] == [4, 3, 0, 0]


def test_a_large_id_is_just_an_id():
    assert load("0,1000000000000\n").complex.counts == cocycle.graph([(0, 10**12)]).counts == (2, 1)


def test_a_header_is_never_guessed():
    text = "ann,bob\ncy,dee\n"
    with pytest.raises(InputError, match="`header=True` or `header=False`"):
        load(text)
    assert (load(text, header=False).complex.counts, load(text, header=True).complex.counts) == ((4, 2), (2, 1))
    assert load("ann,bob\nbob,dee\n").complex.counts == (3, 2)
    assert load("paper,cites\n1,2\n2,3\n").complex.counts == (3, 2)
    assert load("kind,to,from\nx,1,2\n").complex.cells(1) == [("2", "1")]


def test_edge_columns_follow_their_edges():
    data = load("source,target,size,kind\n2,3,23,x\n0,2,2,y\n3,2,23,x\n1,1,0,z\n", "id\n0\n1\n2\n3\n")
    assert data.complex.cells(1) == [("0", "2"), ("2", "3")]
    assert (data.attributes[1].numbers["size"].tolist(), data.attributes[1].text["kind"].tolist()) == (
        [2, 23],
        ["y", "x"],
    )


@pytest.mark.parametrize(
    ("edges", "message"),
    [
        ("", "empty"),
        ("source,target\na,b\nb,c,d\nc,a\n", "line 3 has 3 cells"),
        ("source,target\na,b\nb,\n", "line 3, column 'target'"),
        ('source,target\na,b\nb,"c\nc,d\n', "quotation"),
        ("source,target\na,b\nsource,target\n", "line 3 repeats the header"),
        ("source,target,weight\na,b,-1\n", "line 2, column 'weight' is '-1'"),
        ("source,target,x,X\na,b,1,2\n", "twice"),
        ("source,target\né,b\n".encode("cp1252"), '`encoding="cp1252"`'),
    ],
)
def test_bad_files_name_the_cause(edges, message):
    with pytest.raises(InputError, match=message):
        load(edges)


def test_options_settle_what_is_ambiguous():
    assert load("source,target\né,b\n".encode("utf-16"), encoding="utf-16").complex.cells(1) == [("é", "b")]
    assert load("source,target,weight\na,b,5\nb,a,7\n", merge="sum").complex.weights[1].tolist() == [12]
    nodes = load(EDGES, NODES, categorical=["Age"], ignore=["colour"], target="LABEL").attributes[0]
    assert (nodes.numeric, nodes.categorical) == ([], ["age"])


@pytest.mark.parametrize("seed", range(150))
def test_a_mangled_file_gives_a_result_or_a_clear_error(seed):
    rng, texts = random.Random(seed), [list(EDGES), list(NODES)]
    for _ in range(rng.randint(1, 4)):
        text = rng.choice(texts)
        start = rng.randrange(len(text) + 1)
        text[start : start + rng.choice([0, 1, 5, 40])] = rng.choice(
            ["", ",", '"', "\n", ";", "\0", "-", "é", " ", "1"]
        )
    try:
        found = cocycle.inspect(load(*map("".join, texts), target="label"))
    except InputError as error:
        assert ".csv" in str(error)
    else:
        assert found["cells"][0] >= 1
