import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from cocycle.cli import app


@pytest.fixture
def run():
    def invoke(command, status=0):
        result = CliRunner().invoke(app, command.split(), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return invoke


@pytest.fixture
def run_afresh():
    def invoke(command, errors=None, **environment):
        arguments = [sys.executable, "-m", "cocycle", *command.split()]
        return subprocess.run(
            arguments, env=os.environ | environment, capture_output=True, text=True, check=True, errors=errors
        )

    return invoke


@pytest.fixture
def pets():
    """edges.csv and nodes.csv in the working folder; returns the node table."""
    rng, ids = np.random.default_rng(0), [f"pet{i}" for i in range(60)]
    table = pd.DataFrame({"id": ids, "a": rng.normal(size=60), "b": rng.normal(9, 3, size=60)})
    table["colour"], table["label"] = (
        rng.choice(["red", "green", "blue"], 60),
        np.where(3 * table.a + table.b > 9, "cat", "dog"),
    )
    table.to_csv("nodes.csv", index=False)
    Path("edges.csv").write_text("source,target\n" + "".join(f"{ids[i]},{ids[(i * 7 + 1) % 60]}\n" for i in range(60)))
    return table
