from dataclasses import replace
from functools import partial

import pytest

from cocycle import challenge

SMALL = challenge.Protocol(graphs=8, recipe=replace(challenge.OFFICIAL.recipe, epochs=2), checksums={})


@pytest.fixture(scope="session")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("root")


@pytest.fixture
def run(root):
    """One setting and seed, on a few graphs, for a few epochs."""
    return partial(
        challenge.run, settings="h_hi__d_hi__pl_lo", seeds=42, root=root, protocol=SMALL, jobs=1, progress=False
    )
