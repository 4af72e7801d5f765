"""Columns as features: gaps, outliers, skew, dates, categories, free text and sparse features."""

import json
import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import torch
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from torch.testing import assert_close

import cocycle
from cocycle.data.attributes import Attributes, SparseColumns
from cocycle.data.lifting import Lifting
from cocycle.errors import InputError
from cocycle.nn import SparseInput
from cocycle.ops import Operator
from cocycle.training.features.columns import ColumnEncoder

NAN, DAY = np.nan, 86_400.0


def table(dates=(), documents=(), **columns):
    frame = pd.DataFrame(columns)
    numbers, text = frame.select_dtypes("number"), frame.select_dtypes(exclude="number")
    return Attributes(numbers, text, dates=dict.fromkeys(dates, "date"), documents=documents)


def size(columns):
    return max(len(columns.numbers), len(columns.text), columns.sparse.matrix.shape[0] if columns.sparse else 0)


def fitted(columns, rows=None, **options):
    """As it comes back from a model file."""
    encoder = ColumnEncoder.fit(columns, np.arange(rows or size(columns)), **options)
    return ColumnEncoder.from_dict(json.loads(json.dumps(encoder.to_dict(), allow_nan=False)))


def encoded(encoder, columns):
    return encoder(columns, size(columns), "the table", warn=True).numpy()


def separable(train, test, truth):
    """The accuracy of a linear classifier. The features are magnified, so that it is barely regularised."""
    return LogisticRegression().fit(10 * train, truth).score(10 * test, truth)


def communities(nodes=600):
    rng = np.random.default_rng(0)
    y, (u, v) = rng.integers(0, 2, nodes), rng.integers(0, nodes, (2, 6 * nodes))
    kept = (u != v) & ((y[u] == y[v]) | (rng.random(len(u)) < 0.3))
    people = pd.DataFrame({"id": range(nodes), "y": np.array(["p", "q"])[y]})
    return pd.DataFrame({"source": u[kept], "target": v[kept]}), people, y, rng


def test_five_outliers_in_training_or_in_new_data_cost_under_two_points():
    edges, clean, y, rng = communities()
    clean[["a", "b", "c"]] = rng.normal(size=(600, 3)) + 1.2 * y[:, None]
    dirty = clean.copy()
    dirty.loc[rng.choice(600, 5, replace=False), ["a", "b", "c"]] = -9999

    def train(nodes):
        data = cocycle.load(edges, nodes=nodes, target="y")
        return cocycle.train(data, "nsd", runs=3, epochs=50, width=16, labels=False, progress=False)

    usual = train(clean)
    assert usual.test.mean > 0.9 and train(dirty).test.mean > usual.test.mean - 0.02
    before, after = (usual.model.predict(cocycle.load(edges, nodes=nodes)).prediction for nodes in (clean, dirty))
    assert (before != after).mean() < 0.02


@pytest.mark.parametrize("kind", ["huge", "overflowing", "a third", "skewed", "flag", "mostly zero", "one in many"])
def test_a_linear_model_finds_the_threshold_despite_outliers_and_skew(kind):
    rng = np.random.default_rng(0)
    z = rng.normal(size=30_000 if kind == "one in many" else 600)
    x = {"skewed": np.exp(5 * z), "flag": 1.0 * (z > 0.7), "mostly zero": z * (z > 0.7)}.get(kind, z).copy()
    bad = np.arange(1, {"a third": 200, "one in many": 2, "skewed": 1}.get(kind, 6))
    x[bad] = {"huge": 1e30, "overflowing": -1e300}.get(kind, -9999)
    features = encoded(fitted(table(x=x)), table(x=x))[200:]
    assert separable(features, features, z[200:] > 0.7) > 0.97


def test_ordinary_columns_stay_affine_even_beyond_the_training_range():
    rng = np.random.default_rng(0)
    columns = {"normal": rng.normal(size=500), "position": rng.random(500), "word": 3.0 * (rng.random(500) < 0.1)}
    x, new = pd.DataFrame(columns), pd.DataFrame({"normal": [0, -8.0], "position": [2.5, 0.5], "word": [0, 6.0]})
    expected = ((new - x.mean()) / x.std(ddof=0)).assign(word=[0, 2])
    encoder = fitted(table(**columns))
    np.testing.assert_allclose(encoded(encoder, table(**new)), expected, atol=1e-5)
    assert encoder.outside(table(**new)).tolist() == [True, False]
    assert not encoder.outside(table(**columns)).any()


def test_flows_stay_odd_and_linear():
    flow = np.random.default_rng(0).lognormal(0, 3, 200)
    encoder = fitted(table(flow=flow), odd=True)
    np.testing.assert_allclose(
        encoded(encoder, table(flow=-99 * flow))[:, 0], -99 * flow / np.mean(flow**2) ** 0.5, 1e-5
    )


def test_gaps_are_imputed_and_indicated():
    encoder = fitted(table(a=[1, NAN, 3, 100], b=[4.0, 5, 6, 100], never=[NAN, NAN, NAN, 1]), rows=3)
    new = table(a=[NAN, 3], b=[5, NAN], never=[7.0, NAN])
    assert encoded(encoder, new).tolist() == [[0, 0, 0, 1], [1, 0, 0, 0]]
    assert encoded(encoder, table(a=[""], b=[""], never=[""])).tolist() == [[0, 0, 0, 1]]
    with pytest.raises(InputError, match="'a' as numbers"):
        encoded(encoder, table(a=["many"], b=[5], never=[1]))


def test_later_dates_keep_their_cycles_and_are_as_young_as_the_youngest():
    seconds = 1.6e9 + np.random.default_rng(0).random(2000) * 200 * DAY
    encoder = fitted(table(at=seconds, dates=["at"]))
    known, later = (encoded(encoder, table(at=seconds + weeks * 7 * DAY, dates=["at"])) for weeks in (0, 30))
    assert known.shape[1] == 5  # the age, the day and the week; 200 days do not show a year's cycle
    np.testing.assert_allclose(later[:, 0], known[:, 0].max())
    when = pd.to_datetime(seconds, unit="s")
    for truth in (when.day_of_week >= 5, (when.hour >= 22) | (when.hour < 5)):
        assert separable(known, later, truth) > 0.98


def test_rare_categories_share_a_channel_and_are_not_stored(caplog):
    encoder = fitted(table(city=["Oslo", "Oslo", "Rome", "Rome", "Tromsø", "Ulm"]))
    assert encoded(encoder, table(city=["rome", "Ulm", "Oslo"])).tolist() == [[0, 1, 0], [0, 0, 1], [1, 0, 0]]
    assert "Ulm" not in str(encoder.to_dict()) and not caplog.text
    assert encoded(encoder, table(city=["Bern"])).tolist() == [[0, 0, 1]]
    with pytest.raises(InputError, match="in every row"):
        encoded(encoder, table(city=["Bern"] * 50))


def test_free_text_is_scikit_learn_s_tf_idf_and_no_word_is_stored():
    texts = ["Refund, please: REFUND!", "please call Zebedee", "", "café refund", "Café closed; call 112", "112"]
    new = [*texts, "...", "unheard words, please"]
    encoder = fitted(table(note=texts, documents=("note",)))
    x = encoded(encoder, table(note=new, documents=("note",)))
    expected = TfidfVectorizer(min_df=2, sublinear_tf=True).fit(texts).transform(new).toarray()
    np.testing.assert_allclose(x @ x.T, expected @ expected.T, atol=1e-6)
    assert x.shape == expected.shape and "refund" not in str(encoder.to_dict())


def listed(matrix, names):
    return Attributes(sparse=SparseColumns([f"feature:{name}" for name in names], scipy.sparse.csr_array(matrix)))


@pytest.mark.parametrize("width", [3, 300])
def test_sparse_features_are_matched_by_name_and_some_must_be_known(width):
    encoder = fitted(listed(np.eye(width), range(width)), sparse=True)

    def features(columns):
        return encoder.sparse(columns, "it").to_dense().numpy() if width > 3 else encoded(encoder, columns)

    np.testing.assert_allclose(features(listed([[1.0, 5, 0], [0, 5, 1]], [2, "new", 0])), np.eye(width)[[2, 0]])
    with pytest.raises(InputError, match="only others, such as 'new'"):
        features(listed([[1.0]], ["new"]))


def test_the_encoder_of_an_earlier_format_is_affine_and_has_no_rest():
    scaling = {"shift": [1.0, 0.0, 0.0], "factor": [2.0, 0.5, 1.0]}
    saved = {"numeric": ["a", "feature:7", "feature:8"], "scaling": scaling, "categories": {"c": ["u", "v"]}}
    new = table(a=[1e6, 0], c=["v", "w"]).beside(listed([[1.0, 4], [0, 0]], [9, 7]))
    assert encoded(ColumnEncoder.from_dict(saved), new).tolist() == [[1_999_998, 2, 0, 0, 1], [-2, 0, 0, 0, 0]]


def test_the_sparse_map_is_the_dense_one_on_a_subgraph_and_drops_entries():
    x = scipy.sparse.random_array((4, 30), density=0.5, rng=0)
    K = replace(cocycle.graph([(0, 1), (1, 2), (2, 3)], x=torch.ones(4, 1)), sparse=Operator.of(x))
    layer = SparseInput(30, 30, dropout=0.5).double()
    expected = torch.cat([torch.tensor(x.toarray()) @ layer.weight, torch.ones(4, 1)], dim=1)
    assert_close(layer.eval()(K.subgraph([2], nodes=[0, 2, 3])).features[0], expected[[0, 2, 3]])
    torch.nn.init.eye_(layer.weight)
    factors = layer.train()(K).features[0].numpy(force=True)[x.row, x.col] / x.data
    assert set(factors.round(6)) == {0, 2}


@pytest.mark.parametrize("options", [{"model": "nsd"}, {"model": "gcn", "batch_size": 2048, "fanouts": [3, 3]}])
def test_wide_features_are_never_dense(options, tmp_path):
    edges, nodes, y, rng = communities(4000)
    words = np.column_stack([rng.integers(2, 100_000, (4000, 10)), y])
    triples = pd.DataFrame({"node_id": np.arange(4000).repeat(11), "feature_id": words.ravel()})
    data = cocycle.load(edges, nodes=nodes, features=triples, target="y")
    result = cocycle.train(data, epochs=10, lr=0.01, width=8, labels=False, progress=False, out=tmp_path, **options)
    assert result.test.mean > 0.9
    model = cocycle.load_model(tmp_path)
    tracemalloc.start()
    predicted = model.predict(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4000 * model.preprocessor.sparse_channels / 2  # an eighth of a dense matrix
    assert predicted.prediction.tolist() == result.predictions.prediction.tolist()


def test_a_noisy_indicator_gets_no_quantile_transform_but_a_column_with_a_common_code_does():
    noise, marked = np.random.default_rng(0).normal(size=600), np.arange(600) % 4 == 0
    encoder = fitted(table(indicator=marked + 0.05 * noise, coded=np.where(marked, -9999, noise)))
    assert [column for column, *_ in encoder.scaling.quantiles] == [1]


def test_a_model_learns_from_free_text_alone():
    edges, nodes, y, rng = communities()
    filler = [" ".join(f"word{number}" for number in row) for row in rng.integers(0, 500, (600, 8))]
    nodes["note"] = [f"{text} {('happy', 'angry')[label]}" for text, label in zip(filler, y, strict=True)]
    result = cocycle.train(cocycle.load(edges, nodes=nodes, target="y"), "mlp", epochs=80, progress=False)
    assert result.model.preprocessor.sparse_channels and result.test.mean > 0.95


def test_a_lifting_measures_no_dates_and_puts_a_gap_at_the_median():
    columns = table(x=[0, 1, 10, NAN, 30, 31], at=[0, 1e9, 0, 1e9, 0, 1e9], dates=["at"])
    data = cocycle.Dataset.of(cocycle.graph([(0, 5)], nodes=6))
    data, lifting = replace(data, attributes={0: columns}), Lifting.of("knn:k=1")
    assert set(lifting(data, lifting.coordinates(data)).complex.cells(1)) == {(0, 1), (2, 3), (4, 5)}
