"""The data of a grid's runs: one data set in memory at a time, with each of its liftings computed once."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from importlib.metadata import version

from cocycle.data import Dataset, load
from cocycle.data.lifting import Lifting
from cocycle.errors import InputError
from cocycle.grid.file import DataEntry, Row
from cocycle.topology import Complex
from cocycle.training.experiment import Experiment
from cocycle.training.features.structure import without_uninformative_columns
from cocycle.training.fingerprint import fingerprint
from cocycle.training.tasks import task_class


@dataclass(frozen=True, eq=False, kw_only=True)
class ComputedLifting(Lifting):
    """Stands for all the liftings of a model, and gives what they made of one data set, whatever its node columns."""

    source: Complex
    ranks_kept: frozenset[int]

    def coordinates(self, data: Dataset) -> list[str]:
        return []

    def __call__(self, data: Dataset, columns: Sequence[str] = ()) -> Dataset:
        assert data.complex.structure is self.source.structure
        kept = {rank: some for rank, some in data.attributes.items() if rank in self.ranks_kept}
        return replace(data, complex=self.function(self.source), attributes=kept)


@dataclass
class LoadedData:
    """An entry's experiment, and what each sequence of liftings made of its data, or why it could not."""

    entry: DataEntry
    experiment: Experiment
    _lifted: dict[tuple[Lifting, ...], Dataset | Exception] = field(default_factory=dict)
    _prepared: dict[str, Experiment] = field(default_factory=dict)

    @classmethod
    def of(cls, entry: DataEntry, device: str) -> "LoadedData":
        is_read = isinstance(entry.source, Dataset) and entry.reading.keys() <= {"root"}
        data = entry.source if is_read else load(entry.source, **entry.reading)
        labelled = entry.task is None or task_class(entry.task).needs_labels
        splitting = entry.splitting.for_comparison(len(data.splits) if labelled else 0)
        return cls(entry, Experiment.of(data, entry.task, entry.metric, splitting, device=device))

    def fingerprints(self) -> list[str]:
        """Of each split with the data, wherever its files lie and whatever they are called."""
        nameless = replace(self.experiment.data, name="", notes=())
        common = fingerprint(version("cocycle"), replace(self.experiment, data=nameless).key)
        return [fingerprint(common, split) for split in self.experiment.plan.splits]

    def lift_for(self, row: Row) -> Lifting | None:
        if row.lift is None:
            return None
        return replace(self.experiment, lift=row.lift, lifts_graphs=not row.shared_lift).lift_for(row.candidate)

    def prepared(self, row: Row) -> Experiment:
        """With the row's liftings and encodings computed, so that no worker repeats them."""
        if (title := row.candidate.name) not in self._prepared:
            self._prepared[title] = self._prepare(row)
        return self._prepared[title]

    def _prepare(self, row: Row) -> Experiment:
        fold = self.experiment.fold(0)
        if fold.data is not self.experiment.data or fold.stages:  # each split has a graph of its own
            return replace(self.experiment, lift=row.lift)
        experiment = replace(self.experiment, lift=self._computed(row))
        experiment.lifted(row.candidate, fold)
        return experiment

    def _computed(self, row: Row) -> ComputedLifting | None:
        """The row's lifting, and then those that the model needs, as `StructureTransform.fit` takes them."""
        source, model = self.experiment.data, row.candidate.wanted.architecture
        data = without_uninformative_columns(source)
        coordinates = row.lift.coordinates(data) if row.lift else []
        steps: tuple[Lifting, ...] = ()
        while step := (row.lift if row.lift and not steps else Lifting.of(model.lifting_for(data.complex))):
            if (steps := (*steps, step)) not in self._lifted:
                try:
                    self._lifted[steps] = step(data, coordinates)
                except Exception as error:
                    self._lifted[steps] = error
            if isinstance(found := self._lifted[steps], Exception):
                raise found
            data = found
        if not steps:
            return None
        name, kept = " + ".join(step.name for step in steps), frozenset({0, *data.attributes})
        result, digest = data.complex, fingerprint([step.digest for step in steps])
        return ComputedLifting(name, lambda _: result, digest, source=source.complex, ranks_kept=kept)


class Loader:
    """Holds the latest data set. One that is read again must be what it was when the runs were listed."""

    def __init__(self, device: str) -> None:
        self.fingerprints: dict[DataEntry, list[str]] = {}
        self._device = device
        self._latest: LoadedData | None = None

    def __call__(self, entry: DataEntry) -> LoadedData:
        if self._latest is None or self._latest.entry is not entry:
            self._latest = None  # frees its memory first
            loaded = LoadedData.of(entry, self._device)
            if self.fingerprints.setdefault(entry, found := loaded.fingerprints()) != found:
                raise InputError(f"{entry.name} changed while the benchmark ran. Repeat the command.")
            self._latest = loaded
        return self._latest
