"""GraphML and GML."""

import networkx as nx
import numpy as np
import pytest

import cocycle
from cocycle import InputError
from tests.data.saved_files import SAVINGS, assert_survives_mangling, contents, save

WRITERS = {"g.graphml": nx.write_graphml, "g.gml": nx.write_gml, "g.graphml.gz": nx.write_graphml}
KEYS = """<key id="a" for="node" attr.name="age" attr.type="int"><default>7</default></key>
<key id="k" for="all" attr.name="kind"/>
<key id="w" for="edge" attr.name="Weight" attr.type="double"/>
"""
BODY = """<graph id="one" edgedefault="directed">
<node id="007"><data key="a">30</data><data key="k">cat</data></node>
<node id="7"><data key="k">dog</data></node>
<node id="é &amp; co"/>
<edge source="7" target="007"><data key="w">2.5</data></edge>
<edge source="7" target="é &amp; co"><data key="k">friend</data></edge>
<edge source="7" target="7"/>
</graph>
"""
GML = """Creator "me"
graph [
directed 1
node [ id 5 label "007" age 30 kind "cat" ]
node [ id 3 label "7" age 7 kind "dog" ]
node [ id 9 label "&#233; &amp; co" age 7 graphics [ x 1 ] ]
edge [ source 3 target 5 weight 2.5 ]
edge [ source 3 target 9 kind "friend" ]
edge [ source 3 target 3 ]
]
"""


def graphml(body, keys=KEYS):
    return f'<?xml version="1.0"?>\n<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n{keys}{body}</graphml>\n'


FILES = {"g.graphml": graphml(BODY), "g.gml": GML}


@pytest.mark.parametrize("name", FILES)
def test_attributes_weights_and_ids(name):
    data = cocycle.load(save(name, FILES[name]), target="KIND")
    assert data.complex.cells(1) == [("007", "7"), ("7", "é & co")]
    assert (data.complex.weights[1].tolist(), data.complex.dropped) == ([2.5, 1], {"loops": 1})
    assert data.attributes[0].numbers.to_dict("list") == {"age": [30, 7, 7]}
    assert data.attributes[1].text["kind"].tolist() == ["", "friend"]
    assert contents(data)[3] == ["cat", "dog", None]
    assert "Read the directed edges as undirected." in data.notes
    assert cocycle.inspect(data)["roles"]["weight"].lower() == "weight"


@pytest.mark.parametrize("name", WRITERS)
def test_what_networkx_writes_reads_as_its_graph_does(name):
    G, rng = nx.relabel_nodes(nx.gnm_random_graph(20, 45, seed=0), lambda v: f'n "{v}"'), np.random.default_rng(0)
    for _, given in G.nodes(data=True):
        given.update(size=rng.normal(), team=str(rng.choice(["ré", "<b>"])))
    for *_, given in G.edges(data=True):
        given.update(weight=rng.random(), year=int(rng.integers(2000, 2020)))
    WRITERS[name](G, name)
    for target in ("team", "year"):
        read, direct = (
            cocycle.load(name, target=target, ignore=["label"] * (name == "g.gml")),
            cocycle.load(G, target=target),
        )
        assert contents(read) == contents(direct)
    K, years = read.complex, read.target.labels
    assert K.weights[1].tolist() == pytest.approx([G.edges[edge]["weight"] for edge in K.cells(1)])
    assert years.tolist() == [G.edges[edge]["year"] for edge in K.cells(1)]
    assert read.attributes[0].numbers["size"].tolist() == [G.nodes[node]["size"] for node in K.ids]


def test_repeats_signs_and_flows():
    save(
        "g.gml",
        "graph [ node [ id 1 ] node [ id 2 ] edge [ source 2 target 1 weight 5 ] edge [ source 1 target 2 weight 7 ] ]",
    )
    with pytest.raises(InputError, match=r"different weights at edge 1 \(2, 1\).*`merge=`"):
        cocycle.load("g.gml")
    assert cocycle.load("g.gml", merge="sum").complex.weights[1].tolist() == [12]
    assert cocycle.load("g.gml", merge="sum", flows="weight").complex.flows[1].tolist() == [[2]]
    flow = cocycle.load("g.gml", merge="sum", flows="weight", target="weight").target
    assert (flow.oriented, flow.numbers.tolist()) == (True, [2])
    ignored = cocycle.load("g.gml", ignore="weight")
    assert not ignored.complex.weights and not ignored.attributes[1].numeric
    signed = cocycle.load(
        save(
            "g.gml",
            GML.replace("2.5", "-2.5").replace('kind "friend"', "weight 1").replace("target 3", "target 3 weight 1"),
        )
    )
    assert (dict(signed.complex.weights), signed.attributes[1].numbers["weight"].tolist()) == ({}, [-2.5, 1])


def test_attributes_may_hold_the_split_and_a_table_may_add_to_them():
    nodes = "".join(f'node [ id {i} y {i % 2} split "{part}" ] ' for i, part in enumerate(("test", "train", "val")))
    data = cocycle.load(save("g.gml", f"graph [ {nodes}]"), nodes=save("n.csv", "id,age\n2,5\n0,3\n1,4\n"), target="y")
    assert [part.tolist() for part in data.splits[0]] == [[1], [2], [0]]
    assert (data.attributes[0].categorical, data.attributes[0].numbers.to_dict("list")) == ([], {"age": [3, 4, 5]})


def test_gml_nodes_whose_labels_recur_go_by_id():
    data = cocycle.load(save("g.gml", 'graph [ node [ id 4 label "C" at 1 at 2 ] node [ id 2 label "C" at 3 at 4 ] ]'))
    assert data.complex.ids.tolist() == [4, 2]
    assert contents(data)[2][0] == ({"at0": [1, 3], "at1": [2, 4]}, {"label": ["C", "C"]})


def test_several_graphs_with_a_label_each():
    body = "".join(f'<graph id="{n}"><data key="k">{k}</data><node id="v"/></graph>' for n, k in ("ax", "by", "cx"))
    data = cocycle.load(save("g.graphml", graphml(body, '<key id="k" for="graph" attr.name="y"/>')), target="y")
    assert (data.names.tolist(), data.target.rank, data.target.labels.tolist()) == (list("abc"), None, list("xyx"))


def test_hyperedges_groups_and_drawings():
    body = """<graph><node id="a"><data key="d"><y:node xmlns:y="yed"/></data><graph><node id="b"/></graph></node>
    <node id="c"/><edge source="a" target="b"/>
    <hyperedge><endpoint node="a"/><endpoint node="b"/><endpoint node="c"/></hyperedge></graph>"""
    data = cocycle.load(save("g.graphml", graphml(body, '<key id="d" for="node" yfiles.type="nodegraphics"/>')))
    assert (data.complex.domain, data.complex.cells(1)) == ("hypergraph", [("a", "b"), ("a", "b", "c")])
    assert all(words in " ".join(data.notes) for words in ("graphs within nodes", "yFiles drawing"))


@pytest.mark.parametrize("saving", [saving for saving in SAVINGS if saving not in ("comments", "spaces")])
@pytest.mark.parametrize("name", FILES)
def test_the_way_of_saving_does_not_matter(name, saving):
    clean = contents(cocycle.load(save(name, FILES[name])))
    assert contents(cocycle.load(save(name, SAVINGS[saving](FILES[name])))) == clean


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("g.graphml", "</graph>", "", "not valid XML: .*line 14"),
        ("g.graphml", ">30<", ">3O<", "'3O' for 'age', whose attr.type is int"),
        ("g.graphml", 'key="a"', 'key="b"', "no <key> with that id"),
        ("g.graphml", 'target="007"', 'target="8"', "edge at '8', but lists no such node"),
        ("g.graphml", 'target="007"', "", "<edge source='7'> without its target"),
        ("g.graphml", 'id="007"', 'id="7"', "node '7' twice"),
        ("g.gml", "target 5", "target 6", "line 7 has an edge whose target 6"),
        ("g.gml", "id 5", "", "line 4 .* needs one id"),
        ("g.gml", "directed 1", "node [ id 3 ]", "node 3 twice"),
        ("g.gml", "2.5", "2 5", "line 7 has '5'"),
        ("g.gml", "2.5", "2,5", "line 7 has '2,5'"),
        ("g.gml", "target 3 ]", "target 3", r"never closes the \[ of line 2"),
        ("g.gml", "graph [", "chart [", "no graph"),
    ],
)
def test_mistakes_are_named(name, old, new, message):
    with pytest.raises(InputError, match=message):
        cocycle.load(save(name, FILES[name].replace(old, new)))


@pytest.mark.parametrize("name", FILES)
def test_mangled(name):
    assert_survives_mangling(save(name, FILES[name]), lambda: cocycle.load(name, target="kind"), trials=200)
