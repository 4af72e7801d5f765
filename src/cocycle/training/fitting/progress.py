"""Progress on standard error: a bar on a terminal, and a line per run in a log."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from cocycle.training.fitting.distributed import team


@contextmanager
def epochs_bar(label: str, epochs: int, measure: str, shown: bool) -> Iterator[Callable[[int, float], None]]:
    """Yields the function to call after each epoch. Of a team, only the first process shows anything."""
    shown = shown and team().leads
    console = Console(stderr=True, quiet=not shown, markup=False, highlight=False)
    live = shown and (console.is_terminal or console.is_jupyter)
    columns = (
        TextColumn(label),
        BarColumn(),
        MofNCompleteColumn(),
        TextColumn("{task.description}"),
        TimeElapsedColumn(),
    )
    with Progress(*columns, console=console, transient=True, refresh_per_second=4, disable=not live) as bar:
        task = bar.add_task("", total=epochs)
        yield lambda epoch, score: bar.update(task, completed=epoch, description=f"{measure} {score:.4g}")
    if not live:
        console.print(f"{label}: {bar.tasks[0].completed} epochs in {bar.tasks[0].elapsed:.1f} s")
