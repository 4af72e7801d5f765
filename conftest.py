"""Fixtures for the tests and for the examples in the docs."""

import os
from pathlib import Path

import pytest
import torch


@pytest.fixture(autouse=True)
def seeded_scratch_folder(tmp_path, monkeypatch):
    torch.manual_seed(0)
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("COCYCLE_DATA"):
        pytest.skip("set COCYCLE_DATA to the folder of public data sets")
    return Path(os.environ["COCYCLE_DATA"]).resolve()
