"""The parts of the suite."""

from fnmatch import fnmatch

from benchmarks.suite import commands, models, readers, topology
from benchmarks.suite.case import Case

PARTS = {
    "model": models.steps,
    "layer": models.layers,
    "lifting": topology.liftings,
    "encoding": topology.encodings,
    "complex": topology.complexes,
    "reader": readers.cases,
    "python": commands.from_python,
    "shell": commands.from_the_shell,
}


def chosen(parts: list[str], names: list[str], inputs: list[str]) -> list[Case]:
    """Names and inputs may hold wildcards."""
    return [
        case
        for part in parts
        for case in PARTS[part]()
        if any(fnmatch(case.name, name) for name in names) and any(fnmatch(case.input, shape) for shape in inputs)
    ]
