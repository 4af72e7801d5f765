"""The one executor: it makes the runs that a store lacks, here or in workers, and none twice."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from filelock import Timeout
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from cocycle import plugins
from cocycle.errors import Diverged, InputError
from cocycle.training.callbacks import Callback, Epoch, Monitor
from cocycle.training.distributed import team
from cocycle.training.store import RunSpec, RunStore
from cocycle.workers import Workers

Failure = InputError | Diverged | ChildProcessError


class _Job(NamedTuple):
    spec: Any
    inputs: Any
    monitor: Monitor
    bar: bool
    plugins: Any


@dataclass(frozen=True)
class Executor:
    """Carries out `RunSpec`s.

    Attributes
    ----------
    shared
        What every run needs, which is sent to each worker once.
    workers
        Where the runs are made; by default, in this process.
    inputs
        Makes a run's own data in this process, just before the run starts.
    checkpoints
        Whether the workers can write to the store's folder.
    keep_going
        Whether a run that is refused, diverges or kills its workers gives its error as its result, so that the
        others go on.
    """

    shared: Any = None
    workers: Workers = field(default_factory=lambda: Workers(jobs=1, threads=None))
    inputs: Callable[[Any], Any] = lambda spec: None
    callbacks: Sequence[Callback] = ()
    progress: bool = True
    checkpoints: bool = True
    keep_going: bool = False

    def run[Spec: RunSpec[Any]](self, specs: Iterable[Spec], store: RunStore) -> Iterator[tuple[Spec, Any]]:
        """Yield each spec with its result, as they finish. Runs that another command is making are waited for."""
        pending = {str(spec): spec for spec in specs}
        while pending:
            before = len(pending)
            for name, spec in list(pending.items()):
                if (found := store.load(spec)) is not None:
                    yield pending.pop(name), found
            if len(pending) < before:
                self._console().print(f"{before - len(pending)} of the next {before} runs were done before.")
            for spec, result in self._make(list(pending.values()), store):
                yield pending.pop(str(spec)), result
            if pending:
                with store.lock(next(iter(pending))):  # waiting is safe only now, with no lock held
                    pass

    def _make[Spec: RunSpec[Any]](self, specs: list[Spec], store: RunStore) -> Iterator[tuple[Spec, Any]]:
        if not specs:
            return
        console, here = self._console(), self.workers.stays_here(len(specs))
        bar = here and not console.quiet and (console.is_terminal or console.is_jupyter)
        registered, locks = None if here else plugins.snapshot(), {}

        def claimed() -> Iterator[_Job]:
            for spec in specs:
                if store.permanent:
                    try:
                        locks[str(spec)] = lock = store.lock(spec)
                        held.callback(lock.release)
                        lock.acquire(timeout=0)
                    except Timeout:
                        continue
                    if store.load(spec) is not None:
                        lock.release()
                        continue
                callbacks = self.callbacks if spec.observed else ()
                monitor = Monitor(spec.title, callbacks, store.checkpoint(spec) if self.checkpoints else None)
                yield _Job(spec, self.inputs(spec), monitor, bar, registered)

        with ExitStack() as held:
            made = self.workers.run(_perform, self.shared, claimed(), len(specs), if_fatal=lambda error: (error, 0.0))
            for job, (result, seconds) in made:
                if not isinstance(result, Failure):
                    store.save(job.spec, result)
                elif not self.keep_going:
                    raise result
                if store.permanent:
                    locks[str(job.spec)].release()
                if str(result):
                    console.print(f"{job.spec.title}: {result} ({seconds:.1f} s)")
                yield job.spec, result

    def _console(self) -> Console:
        """Of a team, only the first process shows anything."""
        quiet = not (self.progress and team().leads)
        return Console(stderr=True, quiet=quiet, markup=False, highlight=False, soft_wrap=True)


def _perform(shared: Any, job: _Job) -> tuple[Any, float]:
    """Make one run, wherever this is called."""
    started, monitor = time.perf_counter(), job.monitor
    if job.plugins is not None:
        plugins.restore(job.plugins)
    with ExitStack() as stack:
        if job.bar:
            monitor = monitor.calling(_progress_bar(stack, monitor.title))
        try:
            result = job.spec.run(shared, job.inputs, monitor)
        except (InputError, Diverged) as failure:
            result = failure
    return result, time.perf_counter() - started


def _progress_bar(stack: ExitStack, title: str) -> Callback:
    text = TextColumn("{task.description}", markup=False)
    columns = TextColumn("{task.fields[title]}", markup=False), BarColumn(), MofNCompleteColumn(), text
    bar = Progress(*columns, TimeElapsedColumn(), console=Console(stderr=True), transient=True, refresh_per_second=4)
    task = stack.enter_context(bar).add_task("", total=None, title=title)

    def update(epoch: Epoch, network: object) -> None:
        shown = f"loss {epoch.loss:.4g}" if epoch.validation is None else f"validation {epoch.validation:.4g}"
        bar.update(task, completed=epoch.number, total=epoch.most, description=shown)

    return update
