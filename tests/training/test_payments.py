"""An ordinary table of payments, with repeats, times, dates, text and gaps, from files to new accounts."""

import json

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

from cocycle.cli import app


def write_bank(name, start, seed, accounts=300):
    """Nothing in an account's own row tells a fraud. Its payments are large, and mostly go to other frauds."""
    rng, ids = np.random.default_rng(seed), np.array([f"{name}-{n:03}" for n in range(accounts)])
    fraud = rng.random(accounts) < 0.3
    opened = pd.Timestamp(start) + pd.to_timedelta(np.arange(accounts), "D")
    payers = np.repeat(np.arange(10, accounts), 4)
    payees = [rng.choice(np.flatnonzero((fraud[:n] == fraud[n]) | (rng.random(n) < 0.05))[-8:]) for n in payers]
    sent = opened[payers] + pd.to_timedelta(rng.integers(86_400, size=len(payers)), "s")
    words = ["rent for the flat", "invoice number", "thanks for dinner on", "refund of order"]
    payments = {
        "source": ids[payers],
        "target": ids[payees],
        "sent": sent.strftime("%Y-%m-%d %H:%M:%S"),
        "amount": np.where(rng.random(len(payers)) < 0.05, np.nan, rng.lognormal(3 + 2 * fraud[payers]).round(2)),
        "memo": [f"{rng.choice(words)} {rng.integers(9999)}" for _ in payers],
    }
    pd.DataFrame(payments).sample(frac=1, random_state=0).to_csv(f"{name}-payments.csv", index=False)
    return pd.DataFrame(
        {
            "id": ids,
            "opened": opened.strftime("%Y-%m-%d"),
            "income": np.where(rng.random(accounts) < 0.1, np.nan, rng.lognormal(10, size=accounts).round()),
            "country": rng.choice(["FR", "DE", "PL", ""], accounts),
            "fraud": np.where(fraud, "yes", "no"),
        }
    )


def run(command):
    done = CliRunner().invoke(app, command.split(), catch_exceptions=False)
    assert done.exit_code == 0, done.stderr
    return done.stdout


def test_a_model_that_was_split_by_time_predicts_for_new_accounts():
    write_bank("old", "2023-01-01", seed=0).to_csv("old.csv", index=False)
    (new := write_bank("new", "2024-01-01", seed=1)).drop(columns="fraud").to_csv("new.csv", index=False)
    options = "--split-by-time opened --metric auc --epochs 40 --out run --json"
    found = json.loads(run(f"train old-payments.csv --nodes old.csv --target fraud {options}"))
    assert pd.read_csv("run/predictions.csv").set_index("id").split.sort_index().tolist() == (
        ["train"] * 180 + ["validation"] * 60 + ["test"] * 60
    )
    assert found["test"]["mean"] > 0.85, found
    run("predict run new-payments.csv --nodes new.csv --out new-predictions.csv")
    predicted = new.merge(pd.read_csv("new-predictions.csv"), on="id", validate="1:1")
    assert len(predicted) == len(new) and roc_auc_score(predicted.fraud == "yes", predicted.p_yes) > 0.85
