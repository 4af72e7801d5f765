"""The parts of the suite."""

from benchmarks.suite import commands, models, readers, topology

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
