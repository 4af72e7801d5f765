import json

import pandas as pd

DATA = "edges.csv --nodes nodes.csv"
COMPARE = f"compare {DATA} --target label --models gcn,mlp --epochs 5 --runs 2 --jobs 1"


def test_the_winner_is_saved_for_predict(run, pets):
    found = json.loads(run(f"{COMPARE} --tune 2 --set gcn.depth=1 --out best --json").stdout)
    options = {model["name"]: model["options"] for model in found["models"]}
    assert options["gcn"]["depth"] == 1 and options["mlp"]["epochs"] == 5
    run(f"predict best {DATA} --out again.csv")
    pd.testing.assert_frame_equal(pd.read_csv("again.csv"), pd.read_csv("best/predictions.csv").drop(columns="split"))
    assert "already exists" in run(f"{COMPARE} --out best", status=2).stderr


def test_a_flag_is_not_an_option(run, pets):
    assert "an option of a model" in run(f"{COMPARE} --set tune=3", status=2).stderr
