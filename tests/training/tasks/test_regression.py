import numpy as np
import pytest

import cocycle


@pytest.mark.parametrize("model", ["mlp", "trees"])
@pytest.mark.parametrize(("metric", "best"), [("mae", 0), ("rmse", 2)])
def test_a_model_learns_the_median_for_mae_and_the_mean_for_rmse(model, metric, best):
    group, outlier = np.arange(1000) % 2, np.arange(1000) // 2 % 5 == 0
    K = cocycle.graph([], x=group[:, None] * 1.0)
    training = {"epochs": 150, "dropout": 0, "input_dropout": 0, "schedule": "cosine"} if model == "mlp" else {}
    data = cocycle.Dataset.of(K, 10.5 * group + 10.0 * outlier)
    result = cocycle.train(data, model, task="regression", metric=metric, labels=False, progress=False, **training)
    assert np.abs(result.predictions.prediction - 10.5 * group - best).max() < 0.7
