"""Direction, kinds of node and the values of edges, as node features."""

import numpy as np
import pandas as pd
import pytest

import cocycle
from cocycle import InputError
from cocycle.training.features.edge_summary import EdgeSummary

ROWS = pd.DataFrame({"source": list("aaabc"), "target": list("bbcaa"), "fee": [1, 3, 8, 5, np.nan]})


def test_rows_in_and_out_are_summarised_apart():
    data = cocycle.load(ROWS)
    expected = {
        "(log out-degree)": np.log1p([2, 1, 1]),
        "(log in-degree)": np.log1p([2, 1, 1]),
        "(log count out)": np.log1p([3, 1, 1]),
        "(mean fee out)": [4, 5, np.nan],
        "(log count in)": np.log1p([2, 2, 1]),
        "(mean fee in)": [5, 2, 8],
    }
    summary = EdgeSummary.of(data)
    pd.testing.assert_frame_equal(summary.columns(data), pd.DataFrame(expected), check_dtype=False)
    with pytest.raises(InputError, match="reads 'fee'"):
        summary.columns(cocycle.load(ROWS.drop(columns="fee")))


def test_any_model_tells_senders_from_receivers_and_keeps_doing_so_when_saved():
    ends = np.random.default_rng(0).integers(200, size=(1500, 2))
    edges = pd.DataFrame(ends, columns=["source", "target"]).drop_duplicates().query("source != target")
    sends = np.bincount(edges.source, minlength=200) > np.bincount(edges.target, minlength=200)
    data = cocycle.load(edges, nodes=pd.DataFrame({"id": range(200), "sends": sends}), target="sends")
    result = cocycle.train(data, "mlp", epochs=60, progress=False, out="run")
    assert result.test.mean > 0.85
    assert cocycle.predict("run", data).prediction.equals(result.predictions.prediction)


def test_two_kinds_of_node_are_told_apart():
    data = cocycle.load(pd.DataFrame({"user": list("aabc"), "item": list("xyyx")}), bipartite=True)
    kinds = EdgeSummary.of(data).columns(data)["(node kind)"]
    assert dict(zip(data.complex.ids, kinds, strict=True)) == {"a": 0, "b": 0, "c": 0, "x": 1, "y": 1}
