from unittest.mock import patch

import pytest

collect_ignore = ["tutorials"]  # their Python needs what their shell made, so tests/test_docs.py runs both


@pytest.fixture(autouse=True)
def lists_restored(monkeypatch):
    """The examples of extending.md add a model and a lifting."""
    from cocycle.catalogue import cell
    from cocycle.topology.lift import LIFTINGS

    monkeypatch.setattr(cell, "ENTRIES", cell.ENTRIES)
    with patch.dict(LIFTINGS):
        yield
