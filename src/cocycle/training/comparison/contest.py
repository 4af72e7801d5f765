"""The runs of several models on the same data, handed out to workers, and none done twice."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from cocycle.catalogue import architecture
from cocycle.data import Dataset
from cocycle.errors import Diverged, InputError
from cocycle.training.comparison.search import Pace, Pruned, Search
from cocycle.training.experiment.journal import Journal
from cocycle.training.experiment.request import Request
from cocycle.training.experiment.runs import Run, Runner
from cocycle.training.fitting.loop import History
from cocycle.training.inputs.preparation import Encoded
from cocycle.training.prediction.predictor import usable
from cocycle.workers import Workers

Options = Mapping[str, Any]
Failure = InputError | Diverged


class Field(NamedTuple):
    """What every run of a comparison shares.

    Encodings travel with the data. They may take longer than a run, and rounding can turn eigenvectors, which must be
    the same where the winner is trained and where it is saved.
    """

    data: Dataset
    request: Request
    device: str
    encoded: Encoded

    def runner(self, model: str, options: Options) -> Runner:
        return Runner(self.data, architecture(model), options, self.request, usable(self.device), encoded=self.encoded)


class Order(NamedTuple):
    """A run to be done, on the split of this ``number``. With a ``bar`` it is a trial, and gives no test score."""

    model: str
    options: Options
    number: int = 0
    bar: Mapping[int, float] | None = None


@dataclass(frozen=True)
class Contest:
    field: Field
    workers: Workers
    journal: Journal
    local: bool
    say: Callable[[str], None]

    def tune(self, searches: Mapping[str, Search], fixed: Mapping[str, Options]) -> None:
        """Round by round, with all the models' trials side by side."""
        while orders := [
            Order(model, {**options, **fixed[model]}, bar=search.bar)
            for model, search in searches.items()
            for options in search.ask()
        ]:
            for order, run in zip(orders, self.carry_out(orders), strict=True):
                if isinstance(run, Run):
                    loss = run.validation_loss if run.history.best_epoch else None
                    searches[order.model].tell(run.history.scores, loss)
                else:
                    searches[order.model].tell([], None)

    def on_every_split(self, chosen: Mapping[str, Options], splits: int) -> dict[str, list[Run | Failure]]:
        done = self.carry_out([Order(model, chosen[model], number) for model in chosen for number in range(splits)])
        return {model: done[place * splits : (place + 1) * splits] for place, model in enumerate(chosen)}

    def carry_out(self, orders: Sequence[Order]) -> list[Run | Failure]:
        done: dict[int, Run | Failure] = {}
        for place, order in enumerate(orders):
            if found := self.journal.find(order, lasting=order.bar is not None):
                done[place] = found
        if done:
            self.say(f"{len(done)} of the next {len(orders)} runs were done before.")
        due = [(place, order, self._checkpoint(order)) for place, order in enumerate(orders) if place not in done]
        for (place, order, _), run in self.workers.run(_perform, self.field, due):
            if isinstance(run, Run):
                self.journal.keep(order, run, lasting=order.bar is not None)
            done[place] = run
            self.say(_line(order, run))
        return [done[place] for place in range(len(orders))]

    def _checkpoint(self, order: Order) -> Path | None:
        return self.journal.checkpoint(order) if self.local and order.bar is None else None


def _perform(field: Field, job: tuple[int, Order, Path | None]) -> Run | Failure:
    """One model's failure is a result, so that it does not stop the others."""
    _, (model, options, number, bar), checkpoint = job
    try:
        runner = field.runner(model, options)
        pace = Pace(runner.metric, bar or {})
        run = runner.run(runner.setup(runner.trial(number), number), pace, checkpoint)._replace(predicted=None)
    except (InputError, Diverged) as failure:
        return failure
    except Pruned:
        best = max(pace.scores, key=runner.metric.merit)
        return Run(best, 0.0, {}, History([], pace.scores, 0, 0.0, []), 0.0, 0, [], {}, None)
    return run if bar is None else run._replace(tests={}, weights={})


def _line(order: Order, run: Run | Failure) -> str:
    what = f"{order.model}, " + (f"split {order.number + 1}" if order.bar is None else "trial")
    if not isinstance(run, Run):
        return f"{what}: {run}"
    if not run.history.best_epoch:
        return f"{what}: pruned at validation {run.validation:.4g}"
    return f"{what}: validation {run.validation:.4g} after {len(run.history.losses)} epochs in {run.seconds:.1f} s"
