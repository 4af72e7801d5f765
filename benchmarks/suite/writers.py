"""A generated graph or mesh in each format. A writer takes a number of edges, and gives the arguments of `load`."""

import json
from pathlib import Path
from typing import Any

import networkx
import numpy as np
import pandas as pd
import scipy

import cocycle
from benchmarks.suite import inputs

Arguments = dict[str, Any]


def edge_table(edges: int, shape: str = "hubs") -> pd.DataFrame:
    return "n" + pd.DataFrame(inputs.graph(shape, edges).edges, columns=["source", "target"]).astype(str)


def node_table(edges: int, shape: str = "hubs") -> pd.DataFrame:
    """The label is the sign of the first feature."""
    x = inputs.graph(shape, edges).features[0].numpy()[:, : None if shape == "wide" else 8].round(3)
    ids = pd.DataFrame({"id": [f"n{node}" for node in range(len(x))], "label": np.where(x[:, 0] > 0, "yes", "no")})
    return ids.join(pd.DataFrame(x).add_prefix("x"))


def csv(edges: int) -> Arguments:
    edge_table(edges).to_csv("edges.csv", index=False)
    return {"source": "edges.csv"}


def labelled_csv(edges: int, shape: str = "hubs") -> Arguments:
    edge_table(edges, shape).to_csv("edges.csv", index=False)
    node_table(edges, shape).to_csv("nodes.csv", index=False)
    return {"source": "edges.csv", "nodes": "nodes.csv", "target": "label"}


def csv_of_graphs(edges: int) -> Arguments:
    owners = inputs.graph("tiny", edges).membership(1).pattern.rows
    edge_table(edges, "tiny").assign(graph=owners).to_csv("graphs.csv", index=False)
    return {"source": "graphs.csv", "graph_id": "graph"}


def csv_of_incidences(edges: int) -> Arguments:
    edge_table(edges).set_axis(["hyperedge", "node"], axis=1).to_csv("teams.csv", index=False)
    return {"source": "teams.csv", "hyperedge": "hyperedge"}


def parquet(edges: int) -> Arguments:
    edge_table(edges).to_parquet("edges.parquet")
    return {"source": "edges.parquet"}


def xlsx(edges: int) -> Arguments:
    edge_table(edges).to_excel("edges.xlsx", index=False)
    return {"source": "edges.xlsx"}


def network(edges: int) -> networkx.Graph:
    G = networkx.Graph(inputs.graph("hubs", edges).edges.tolist())
    networkx.set_node_attributes(G, {node: node / 7 for node in G}, "size")
    return G


def graphml(edges: int) -> Arguments:
    networkx.write_graphml(network(edges), "graph.graphml")
    return {"source": "graph.graphml"}


def gml(edges: int) -> Arguments:
    networkx.write_gml(network(edges), "graph.gml")
    return {"source": "graph.gml"}


def matrix_market(edges: int) -> Arguments:
    scipy.io.mmwrite("graph.mtx", inputs.graph("hubs", edges).upper(0).to_scipy())
    return {"source": "graph.mtx"}


def npz(edges: int) -> Arguments:
    K = inputs.graph("hubs", edges)
    np.savez("graph.npz", edges=K.edges, node_features=K.features[0].numpy())
    return {"source": "graph.npz"}


def graph6(edges: int) -> Arguments:
    letters = np.random.default_rng(0).integers(63, 127, (edges // 18, 6), np.uint8)  # the 36 pairs of nine nodes
    Path("graphs.g6").write_bytes(b"".join(b"H" + row.tobytes() + b"\n" for row in letters))
    return {"source": "graphs.g6"}


def folder(edges: int) -> Arguments:
    name = _folder(f"files-{edges}")
    for number, K in enumerate(inputs.graph("tiny", edges)):
        _lines(name / f"{number}.csv", [("source", "target"), *K.edges.tolist()], ",")
    return {"source": name}


def tu(edges: int) -> Arguments:
    K, name = inputs.graph("tiny", edges), _folder("tu")
    _lines(name / "T_A.txt", (1 + np.stack([K.arcs.rows, K.arcs.columns], 1)).tolist(), ", ")
    for part, numbers in {
        "graph_indicator": 1 + K.membership().pattern.rows,
        "node_labels": np.arange(K.count(0)) % 5,
        "graph_labels": np.arange(len(K)) % 2,
    }.items():
        _lines(name / f"T_{part}.txt", numbers[:, None].tolist())
    return {"source": name}


def geom_gcn(edges: int) -> Arguments:
    K, name = inputs.graph("hubs", edges), _folder("geom")
    nodes = [(node, ",".join(map(str, row)), row[0]) for node, row in enumerate(_bits(K))]
    _lines(name / "out1_node_feature_label.txt", [("node_id", "feature", "label"), *nodes], "\t")
    _lines(name / "out1_graph_edges.txt", [("node_id", "node_id"), *K.edges.tolist()], "\t")
    return {"source": name}


def content(edges: int) -> Arguments:
    K, name = inputs.graph("hubs", edges), _folder("content")
    _lines(name / "c.content", [(node, *row, row[0]) for node, row in enumerate(_bits(K))], "\t")
    _lines(name / "c.edges", (K.edges + np.array([0, K.count(0)])).tolist(), "\t")
    return {"source": name}


def hyperedge_lists(edges: int) -> Arguments:
    name = _folder("lists")
    _lines(name / "hyperedges-l.txt", (1 + inputs.triangles(edges)).tolist(), ",")
    return {"source": name}


def hif(edges: int) -> Arguments:
    incidences = [{"edge": u, "node": v} for u, v in inputs.graph("hubs", edges).edges.tolist()]
    Path("teams.json").write_text(json.dumps({"network-type": "undirected", "incidences": incidences}))
    return {"source": "teams.json"}


def off(edges: int) -> Arguments:
    points, faces = _mesh(edges)
    _lines(Path("mesh.off"), [["OFF"], (len(points), len(faces), 0), *points, *((3, *face) for face in faces.tolist())])
    return {"source": "mesh.off", "geometry": "coordinates"}


def obj(edges: int) -> Arguments:
    points, faces = _mesh(edges)
    _lines(Path("mesh.obj"), [*(("v", *point) for point in points), *(("f", *face) for face in (1 + faces).tolist())])
    return {"source": "mesh.obj", "geometry": "coordinates"}


def facets(edges: int) -> Arguments:
    _lines(Path("mesh.facets"), inputs.triangles(edges).tolist())
    return {"source": "mesh.facets"}


def _mesh(edges: int) -> tuple[list[list[float]], np.ndarray]:
    faces = inputs.triangles(edges)
    return np.random.default_rng(0).random((faces.max() + 1, 3)).round(5).tolist(), faces


def _bits(K: cocycle.Complex) -> list[list[int]]:
    return (K.features[0] > 0).int().tolist()


def _folder(name: str) -> Path:
    Path(name).mkdir(exist_ok=True)
    return Path(name)


def _lines(path: Path, rows: list[Any], between: str = " ") -> None:
    path.write_text("".join(between.join(map(str, row)) + "\n" for row in rows))
