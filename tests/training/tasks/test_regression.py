import numpy as np
import pytest

import cocycle


@pytest.mark.parametrize("model", ["mlp", "trees"])
@pytest.mark.parametrize(("metric", "best"), [("mae", 0), ("rmse", 2)])
def test_a_model_learns_the_median_for_mae_and_the_mean_for_rmse(model, metric, best):
    sign, outlier = np.tile([-1.0, 1.0], 500), np.arange(1000) // 2 % 5 == 0
    K = cocycle.graph([], x=np.outer(sign, np.ones(20)))
    training = {"epochs": 150, "dropout": 0, "input_dropout": 0, "schedule": "cosine"} if model == "mlp" else {}
    parts = np.split(np.arange(1000), [600, 800])  # each has the same share of outliers
    data = cocycle.Dataset.of(K, sign * (5 + 10 * outlier), splits=[parts])
    result = cocycle.train(data, model, task="regression", metric=metric, labels=False, progress=False, **training)
    assert np.abs(result.predictions.prediction - sign * (5 + best)).max() < 0.7
