"""The script that tells CI which versions are the lowest."""

import runpy
from pathlib import Path

import pytest

floors = runpy.run_path(str(Path(__file__).parents[1] / ".ci" / "floors.py"))["floors"]

PYPROJECT = """
[project]
name = "cocycle"
dependencies = ["numba>=0.61,<0.69", "torch>=2.11,<3"]
[project.optional-dependencies]
new = ["ray[data]>=2.40; sys_platform == 'linux'", "cocycle[other]"]
dev = ["build"]
"""


def test_dependencies_and_users_extras_are_pinned_to_their_floors_unless_constrained():
    expected = ["numba==0.61", "torch==2.13.0", 'ray[data]==2.40; sys_platform == "linux"']
    assert floors(PYPROJECT, "torch==2.13.0\n") == expected


def test_a_dependency_without_a_floor_is_refused():
    with pytest.raises(SystemExit, match=r"'numba<0\.69' has no lower bound"):
        floors(PYPROJECT.replace(">=0.61,", ""), "")
