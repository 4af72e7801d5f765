"""Files that look like something they are not: each gives the right values, or an error that settles it."""

from itertools import product
from pathlib import Path

import pytest

import cocycle
from cocycle import InputError


def load(edges, nodes=None, **options):
    Path("edges.csv").write_text(edges)
    if nodes is not None:
        Path("nodes.csv").write_text(nodes)
    return cocycle.load("edges.csv", nodes=nodes and "nodes.csv", **options)


def pairs(data):
    return sorted("-".join(sorted(edge)) for edge in data.complex.cells(1))


def column(values, target="y", **options):
    rows = "".join(f'{i},"{value}",{"ab"[i % 2]}\n' for i, value in enumerate(values))
    return load("0,1\n", "id,v,y\n" + rows, target=target, **options)


def labels(data):
    return data.target.labels.fillna("").tolist()


@pytest.mark.parametrize("header", [",user_id,x,y", '"","user_id","x","y"', "index,id,x,y", "Unnamed: 0,id,x,y"])
def test_a_row_counter_is_not_the_id(header):
    data = load("0,1\n1,2\n", header + "\n0,2,5,a\n1,0,6,b\n2,1,7,c\n", target="y")
    assert dict(zip(data.complex.ids, labels(data), strict=True)) == {"2": "a", "0": "b", "1": "c"}
    assert data.attributes[0].numeric == ["x"]


def test_the_edges_decide_between_a_counter_and_the_next_column():
    assert load("7,8\n", '"","paper"\n1,8\n2,7\n').complex.ids.tolist() == ["8", "7"]
    assert load("0,1\n", ",name\n0,ann\n1,bob\n").complex.ids.tolist() == ["0", "1"]
    assert load("0,1\n", ",,id\n0,0,1\n1,1,0\n").complex.ids.tolist() == ["1", "0"]
    with pytest.raises(InputError, match=r"nodes.csv .*'paper'.*`node_id="):
        load("1,2\n", '"","paper"\n1,2\n2,1\n')


@pytest.mark.parametrize("mark", ["NA", "N/A", "?", "NULL"])
@pytest.mark.parametrize("known", [["cat", "dog"], ["1", "2"]])
def test_missing_labels(mark, known):
    data = column([*known, mark], "v")
    assert labels(data) == [*known, ""]
    assert f"unlabelled: 1 with 'v' = {mark}" in data.notes[-1]
    assert labels(column([*known, mark], "v", categorical="v")) == [*known, mark]


def test_case_and_none_in_labels():
    data = column(["Cat", "cat", "none", "-", "Na"], "v")
    assert labels(data) == ["Cat", "Cat", "none", "-", "Na"]
    assert "only in case" in data.notes[-1]
    assert labels(column(["Cat", "cat"], "v", categorical="v")) == ["Cat", "cat"]
    with pytest.raises(InputError, match=r"line 2, column 'v' is 'none'.*`categorical=`"):
        column(["none", 1, 2], "v")


@pytest.mark.parametrize(
    ("text", "header", "expected"),
    [
        ("from,to\ngo,to\nto,school\n", True, ["go-to", "school-to"]),
        ("Exported,2024\nuser,friend\n1,2\n2,3\n", None, ["1-2", "2-3"]),
        ("Exported,2024\nsource,target\na,b\n", None, ["a-b"]),
        ("a,b\nb,c\nstart,end\nc,d\n", False, ["a-b", "b-c", "c-d", "end-start"]),
        ("Exported,2024\nuser,friend\na,b\nb,c\n", True, ["a-b", "b-c"]),
        ("#A graph\n#Nodes: 3\n1 2\n2 3\n", None, ["1-2", "2-3"]),
        ("#a b\n#c b\nb d\n", False, ["#a-b", "#c-b", "b-d"]),
        ("Friends\n1 2\n2 3\n", None, ["1-2", "2-3"]),
        ("u,v\nv,w\n", None, ["u-v", "v-w"]),
        ("1,2\n# part two, added later\n2,3\n# end\n", None, ["1-2", "2-3"]),
        ('source,target\n"# 1",#b\n# note\n', None, ["# 1-#b"]),
        ("edge_no,a,b\n1,2,3\n2,3,1\n", None, ["1-3", "2-3"]),
        ("serial,a,b\n1,2,3\n2,3,1\n", None, ["1-3", "2-3"]),
        ("weight,a,b\n1,2,3\n2,3,1\n", None, ["1-3", "2-3"]),
        ("a,b,year\n1,2,2020\n2,3,2021\n", None, ["1-2", "2-3"]),
        ("1  2\n10 3\n 4 5 \n", None, ["1-2", "10-3", "4-5"]),
        (",,weight\n1,2,0.5\n2,3,1\n", None, ["1-2", "2-3"]),
        ("source,target,,\na,b,x,y\n", None, ["a-b"]),
    ],
)
def test_edges_are_found(text, header, expected):
    assert pairs(load(text, header=header)) == expected


@pytest.mark.parametrize(
    ("edges", "nodes", "message"),
    [
        ("from,to\ngo,to\nto,school\n", None, "line 1 .*`header=True`"),
        ("a,b\nb,c\nc,d\nstart,end\nd,e\n", None, "line 4 .*`header=False`"),
        ("user,friend\n1,2\nuser,friend\n2,3\n", None, "line 3 repeats the header"),
        ("Exported,2024\nuser,friend\na,b\nb,c\n", None, "line 2 .*`header=True`"),
        ("0,1\n1,2\n", ",paper\n0,2\n1,0\n2,7\n", "nodes.csv .*row numbers"),
        ("target,weight\na,1\nb,2\n", None, "line 1 .*`ends=`"),
        ("serial,x,y\n1,2,3\n2,3,1\n3,1,2\n", None, "line 1 .*`ends=`"),
        ("1,2.0\n2,3.0\n3,1.0\n", None, r"line 1 has the node '2.0'"),
        ("source,target\n", None, "edges.csv is empty"),
        ("a,b\n", "id,y\na,x\nid,y\nb,z\n", "nodes.csv, line 3 repeats the header"),
        ("a,b\n", "id,x\na,1\nb,2\nTotal,9\n", "nodes.csv, line 4 .*totals"),
        ("a,b\n", "id;income;r;y\na;1.200;0,5;x\nb;45.000;1,5;z\n", "line 2, column 'income'.*thousands"),
    ],
)
def test_what_is_ambiguous_is_refused(edges, nodes, message):
    with pytest.raises(InputError, match=message):
        load(edges, nodes, target="y" if nodes and ";" in nodes else None)


@pytest.mark.parametrize(
    "nodes", ["id,x\na,1\nb,2\nTotal,3\n", *(f"People, 2024\n{id},x\na,1\nb,2\n" for id in ("id", "user"))]
)
def test_titles_and_totals_are_not_nodes(nodes):
    data = load("a,b\n", nodes)
    assert (data.complex.ids.tolist(), data.attributes[0].numbers["x"].tolist()) == (["a", "b"], [1, 2])
    assert "nodes.csv" in data.notes[-1]


@pytest.mark.parametrize("values", [["1,200.25", "3,000", "0.5"], ["1.200,25", "3.000", "0,5"]])
def test_thousands_separators(values):
    assert column(values).attributes[0].numbers["v"].tolist() == [1200.25, 3000, 0.5]
    with pytest.raises(InputError, match="line 5"):
        column([*values, values[2].translate(str.maketrans(".,", ",."))])


@pytest.mark.parametrize(
    ("form", "target"), [*product(["{} kg", "{}kg", "{} EUR", "unknown"], "vy"), ("2024-01-{}", "v")]
)
def test_quantities_are_not_categories(form, target):
    values = [form.format(i) for i in range(10, 30)] * 2 + (list(range(30)) if form == "unknown" else [])
    with pytest.raises(InputError, match=r"line 2, column 'v'.*`categorical=` or `ignore=`"):
        column(values, target)
    assert column(values, categorical="v").attributes[0].categorical == ["v"]


@pytest.mark.parametrize("values", [["1st", "2nd", "3rd"], ["3A", "3B", "4A"], ["2 doors", "4 doors"] * 9])
def test_a_few_codes_are_categories(values):
    assert column(values).attributes[0].categorical == ["v"]


@pytest.mark.parametrize(
    "top",
    [
        "People of Ayr, by town, as of 2024, draft\nuser,x\n",
        "Survey of people,draft\nuser,x\n",
        "Name,Survey of people\nid,x\n",
        "Exported:,today\nVersion:,two\nuser,x\n",
    ],
)
def test_wide_titles_above_a_node_table(top):
    data = load("a,b\n", top + "a,1\nb,2\n")
    assert (data.complex.ids.tolist(), data.attributes[0].numbers.to_dict("list")) == (["a", "b"], {"x": [1, 2]})


def test_a_title_above_words_alone_is_not_guessed():
    with pytest.raises(InputError, match=r"line 2 \(user, town\) may be a node without edges, or the header"):
        load("a,b\n", "People, 2024\nuser,town\na,Ayr\nb,Ely\n")


def test_an_edge_of_the_wrong_width_is_no_title():
    with pytest.raises(InputError, match="line 1 has 2 cells"):
        load("a,b\nb,c,1\nc,d,2\n")


def test_headers_as_r_and_numpy_write_them():
    assert pairs(load('"from" "to"\n"1" "a" "b"\n"2" "b" "c"\n')) == ["a-b", "b-c"]
    data = load("# Nodes: 3\n# FromNodeId\tToNodeId\tSign\n1\t2\t-1\n2\t3\t1\n", "# id x\n1 5\n2 6\n3 7\n")
    assert (data.attributes[1].numeric, data.attributes[0].numeric) == (["Sign"], ["x"])


def test_lines_are_counted_past_quoted_breaks_and_blank_rows():
    with pytest.raises(InputError, match="line 7, column 'target'"):
        load('# top\nsource,target,note\na,b,"one\ntwo"\n\n,\nb,,x\n')


def test_spellings_that_look_alike():
    whole, apart = "\xe9", "e\u0301"
    with pytest.raises(InputError, match=r"line 3 has the node .*u0301"):
        load(f"source,target\n{whole},b\nb,{apart}\n")
    with pytest.raises(InputError, match="accents are coded"):
        load(f"source,target\n{apart},b\n", f"id\n{whole}\nb\n")
    assert labels(column([whole, apart], "v")) == column([whole, apart]).attributes[0].text["v"].tolist() == [whole] * 2
    assert load("source,target\nAnn,b\nb,ANN\n").notes == ("'Ann' and 'ANN' are different nodes.",)
    assert "'Ayr' and 'ayr.' are different categories" in column(["Ayr", "ayr."]).notes[-1]
    assert "'NaN' is read as a node too (edges.csv, line 3)" in load("1,2\n3,4\n5,NaN\n").notes[-1]


def test_spaces_between_thousands():
    assert column(["1\xa0200,25", "3 000", "0,5"]).attributes[0].numbers["v"].tolist() == [1200.25, 3000, 0.5]
