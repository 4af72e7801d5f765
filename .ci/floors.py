"""Prints the lowest versions that pyproject.toml allows a user, as a requirements file for pip."""

import sys
import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

LEFT_OUT = {"dev", "docs", "gpu"}  # the first two are for developers, and PyTorch chooses the version of Triton


def floors(pyproject: str, constraints: str) -> list[str]:
    """Pin each dependency, and each package of a user's extra, to its lower bound, unless a constraint pins it."""
    project = tomllib.loads(pyproject)["project"]
    declared = list(project["dependencies"])
    for extra, packages in project["optional-dependencies"].items():
        if extra not in LEFT_OUT:
            declared += packages
    pinned = {pin.name: pin.specifier for pin in map(Requirement, constraints.split())}
    lowest = []
    for requirement in map(Requirement, declared):
        if requirement.name == project["name"]:
            continue
        bounds = [bound.version for bound in requirement.specifier if bound.operator in (">=", "==", "~=")]
        if not bounds:
            sys.exit(f"'{requirement}' has no lower bound in pyproject.toml. Give it the oldest version that works.")
        requirement.specifier = pinned.get(requirement.name, SpecifierSet(f"=={bounds[0]}"))
        lowest.append(str(requirement))
    return lowest


if __name__ == "__main__":
    root = Path(__file__).parent.parent
    print(*floors((root / "pyproject.toml").read_text(), (root / "constraints.txt").read_text()), sep="\n")
