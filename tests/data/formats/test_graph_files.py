"""The files of graphs with attributes."""

import gzip
import json
from pathlib import Path

import networkx as nx
import numpy as np
import pytest

import cocycle
from cocycle import InputError
from tests.data.saved_files import SAVINGS, assert_survives_mangling, contents, save

WRITERS = {
    "g.graphml": nx.write_graphml,
    "g.gml": nx.write_gml,
    "g.graphml.gz": nx.write_graphml,
    "g.gexf": nx.write_gexf,
    "g.json": lambda G, name: save(name, json.dumps(nx.node_link_data(G))),
}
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
    assert data.complex.ids[data.arcs()].tolist() == [["7", "é & co"], ["7", "007"]]
    assert data.directed and not cocycle.load(name, directed=False).directed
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
        read, direct = (cocycle.load(name, target=target), cocycle.load(G, target=target))
        assert contents(read) == contents(direct)
    K, years = read.complex, read.target.labels
    assert K.weights[1].tolist() == pytest.approx([G.edges[edge]["weight"] for edge in K.cells(1)])
    assert years.tolist() == [G.edges[edge]["year"] for edge in K.ids[read.pairs.ends].tolist()]
    assert read.attributes[0].numbers["size"].tolist() == [G.nodes[node]["size"] for node in K.ids]


def test_repeats_signs_and_flows():
    save(
        "g.gml",
        "graph [ node [ id 1 ] node [ id 2 ] edge [ source 2 target 1 weight 5 ] edge [ source 1 target 2 weight 7 ] ]",
    )
    assert cocycle.load("g.gml").complex.weights[1].tolist() == [12]
    assert cocycle.load("g.gml", merge="max").complex.weights[1].tolist() == [7]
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


def arcs(data):
    return sorted(map(tuple, data.complex.ids[data.pairs.ends].tolist()))


PATH = [("a", "b"), ("c", "b")]
LINKS = '{"nodes": [%s], "links": [{"source": %s, "target": %s}, {"source": %s, "target": %s}]}'
YED = '<node id="n{}"><data key="d"><S xmlns="y"><Geometry x="1"/><NodeLabel>{}</NodeLabel></S></data></node>'
NUMBERED = '<edge source="n0" target="n1"/><edge source="n2" target="n1"/></graph>'
IGRAPH = "".join(f'<node id="n{i}"><data key="v">{name}</data></node>' for i, name in enumerate("abc"))
VERTICES = '% by hand\n*Network n\n*Vertices 3\n1 "a" 0.1 0.2 0.5\n2 b\n3 "c"\n'
LAYOUTS = {
    "ids.json": LINKS % ('{"id": "a"}, {"id": "b"}, {"id": "c"}', '"a"', '"b"', '"c"', '{"id": "b"}'),
    "positions.json": LINKS % ('{"name": "c"}, {"name": "b"}, {"name": "a"}', 2, 1, 0, 1),
    "g.adjlist": "# by hand\na b\n\nb\nc b\n",
    "g.edges": "a b {'colour': '#f00', 'weight': np.float64(1.0)}\nc b {}\n",
    "arcs.net": f'{VERTICES}*Arcs :1 "likes"\n1 2 1 c Blue\n*Arcs :2 "knows"\n3 2\n*Edges\n',
    "lists.net": f"{VERTICES}*Arcslist\n1 2\n3 2\n",
    "matrix.net": f"{VERTICES}*Matrix\n0 1.0 0\n0 0 0\n0 1 0\n",
    "igraph.graphml": graphml(f"<graph>{IGRAPH}{NUMBERED}", '<key id="v" for="node" attr.name="name"/>'),
    "yed.graphml": graphml(
        "<graph>" + "".join(map(YED.format, range(3), "abc")) + NUMBERED, '<key id="d" yfiles.type="nodegraphics"/>'
    ),
    "igraph.gml": 'Creator "igraph version 1" graph [ node [ id 0 name "a" ] node [ id 1 name "b" ] '
    'node [ id 2 name "c" ] edge [ source 0 target 1 ] edge [ source 2 target 1 ] ]',
    "g.gexf": '<gexf xmlns="http://www.gexf.net/1.3"><graph><nodes><node id="a"/><node id="b"/><node id="c"/></nodes>'
    '<edges><edge source="a" target="b"/><edge source="c" target="b"/></edges></graph></gexf>',
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_layouts_give_the_names_and_the_order_of_the_ends(name):
    Path(f"{name}.gz").write_bytes(gzip.compress(LAYOUTS[name].encode()))
    for data in map(cocycle.load, (save(name, LAYOUTS[name]), f"{name}.gz")):
        assert (data.complex.counts, arcs(data), data.columns_of(0).names) == ((3, 2), PATH, [])
        assert data.directed == name.endswith(".net")
    if name != "g.adjlist":  # any words are one
        assert_survives_mangling(Path(name), lambda: cocycle.load(name), trials=25)


def test_igraph_s_names_can_stay_a_column():
    data = cocycle.load(save("g.graphml", LAYOUTS["igraph.graphml"]), keep="name")
    assert (data.complex.ids.tolist(), data.attributes[0].names) == (["n0", "n1", "n2"], ["name"])


def test_pajek_with_two_kinds_equal_labels_and_mixed_directions():
    data = cocycle.load(save("g.net", "*Vertices 4 2\n1 x\n2 x\n*Arcs\n1 3 2.5\n*Edgeslist\n2 3 4\n"))
    assert (arcs(data), data.node_kinds.tolist()) == ([(1, 3), (2, 3), (2, 4), (3, 2), (4, 2)], [0, 0, 1, 1])
    assert data.pairs.weights.tolist() == [2.5, 1, 1, 1, 1]
    assert cocycle.load("g.net", directed=False).complex.weights[1].tolist() == [2.5, 1, 1]


def test_gexf_with_times_defaults_and_hexadecimal_colours():
    text = """<gexf xmlns="http://gexf.net/1.3" xmlns:viz="http://gexf.net/1.3/viz"><graph timeformat="date">
    <attributes class="node"><attribute id="0" title="age" type="float"><default>2</default></attribute></attributes>
    <nodes><node id="a"><viz:color hex="#FF7700"/><attvalues><attvalue for="0" value=""/></attvalues></node>
    <node id="b"><viz:color r="1" g="2" b="3"/><attvalues><attvalue for="0" value="3"/></attvalues></node></nodes>
    <edges><edge source="a" target="b" start="1970-01-03"/><edge source="b" target="a" start="1970-01-02"/></edges>
    </graph></gexf>"""
    data = cocycle.load(save("g.gexf", text), keep="g")
    assert data.attributes[0].numbers.to_dict("list") == {"g": [119, 2], "age": [2, 3]}
    assert data.edge_times.tolist() == [2 * 86400, 86400]


def test_sparse6():
    Path("g.s6").write_bytes(b":Fa@x^\n")  # the example in the format's definition
    K = cocycle.load("g.s6").complex
    assert (K.count(0), K.cells(1)) == (7, [(0, 1), (0, 2), (1, 2), (5, 6)])


def test_gml_s_numbers_as_igraph_writes_them():
    nodes = "".join(f"node [ id {i} p {p} ]" for i, p in enumerate(["1e-05", "NaN", "2E3"]))
    found = cocycle.load(save("g.gml", f"graph [ {nodes} ]")).attributes[0].numbers
    assert found.fillna(-1).to_dict("list") == {"p": [1e-5, -1, 2000]}


@pytest.mark.parametrize("name", ["g.graphml", "named.graphml", "g.gexf", "g.gml"])
def test_a_drawing_is_left_out_unless_it_is_kept(name):
    G = nx.path_graph(2)
    for v, given in G.nodes(data=True):
        colour, place = {"r": 255 * v, "g": 0, "b": 0}, {"x": v + 0.5, "y": 0.0}
        drawn = {"g.gexf": {"viz": {"color": colour, "position": place | {"z": 0}}}, "g.gml": {"graphics": place}}
        given.update(
            drawn.get(name, colour | place | {"size": 1.0} if name == "g.graphml" else place | {"size": 1.0}), age=v
        )
    nx.write_graphml(G, name, named_key_ids=True) if name == "named.graphml" else WRITERS[name](G, name)
    assert cocycle.load(name).attributes[0].names == ["age"]
    assert cocycle.load(name, keep="x").attributes[0].numbers.to_dict("list") == {"x": [0.5, 1.5], "age": [0, 1]}


def test_numbers_and_dates_that_are_typed_as_text():
    G = nx.Graph([("a", "b", {"weight": "2.5"}), ("b", "c", {"weight": "4"})])
    nx.set_node_attributes(G, {"a": {"age": "30", "born": "1970-01-02", "y": "1.5"}, "c": {"age": "4.5", "y": "2"}})
    nx.write_graphml(G, "g.graphml")
    data = cocycle.load("g.graphml", target="y")
    assert data.attributes[0].numbers.fillna(-1).to_dict("list") == {"age": [30, -1, 4.5], "born": [86400, -1, -1]}
    assert (data.complex.weights[1].tolist(), data.target.numbers[[0, 2]].tolist()) == ([2.5, 4], [1.5, 2])


@pytest.mark.parametrize("encoding", ["iso-8859-1", "utf-16"])
def test_xml_declares_its_encoding(encoding):
    Path("g.graphml").write_bytes(FILES["g.graphml"].replace('"1.0"', f'"1.0" encoding="{encoding}"').encode(encoding))
    assert cocycle.load("g.graphml").complex.ids[2] == "é & co"


def test_the_advice_for_an_encoding_that_is_not_declared():
    Path("g.graphml").write_bytes(FILES["g.graphml"].encode("cp1252"))
    with pytest.raises(InputError, match="`encoding=`"):
        cocycle.load("g.graphml")
    assert cocycle.load("g.graphml", encoding="cp1252").complex.ids[2] == "é & co"


@pytest.mark.parametrize("saving", [saving for saving in SAVINGS if saving not in ("comments", "spaces")])
@pytest.mark.parametrize("name", FILES)
def test_the_way_of_saving_does_not_matter(name, saving):
    clean = contents(cocycle.load(save(name, FILES[name])))
    assert contents(cocycle.load(save(name, SAVINGS[saving](FILES[name])))) == clean


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("g.graphml", "</graph>", "", "not valid XML: .*line 14"),
        ("g.graphml", ">30<", ">3O<", "int.*'3O'"),
        ("g.graphml", 'key="a"', 'key="b"', "no key b"),
        ("g.graphml", 'target="007"', 'target="8"', "edge at '8', but lists no such node"),
        ("g.graphml", 'target="007"', "", "'target' is missing"),
        ("g.graphml", 'id="007"', 'id="7"', "node '7' twice"),
        ("g.gml", "target 5", "target 6", "edge at 6, but"),
        ("g.gml", "id 5", "", "'id' is missing"),
        ("g.gml", "directed 1", "node [ id 3 ]", "node 3 twice"),
        ("g.gml", "2.5", "2 5", r"found 5 at \(7,"),
        ("g.gml", "2.5", "2,5", r",5 . at \(7,"),
        ("g.gml", "target 3 ]", "target 3", r"expected '.', found EOF"),
        ("g.gml", "graph [", "chart [", "no graph"),
    ],
)
def test_mistakes_are_named(name, old, new, message):
    with pytest.raises(InputError, match=message):
        cocycle.load(save(name, FILES[name].replace(old, new)))


@pytest.mark.parametrize("name", FILES)
def test_mangled(name):
    assert_survives_mangling(save(name, FILES[name]), lambda: cocycle.load(name, target="kind"), trials=60)
