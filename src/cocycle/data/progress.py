"""A progress bar for slow reading."""

from collections.abc import Iterable


def with_progress[Step](steps: Iterable[Step], title: str, count: int, wanted: bool = True) -> Iterable[Step]:
    """The bar is shown only in a terminal or a notebook, and is gone when the steps end."""
    from rich.console import Console  # `predict` on other data starts sooner without rich
    from rich.progress import track

    console = Console(stderr=True)
    shown = wanted and (console.is_terminal or console.is_jupyter)
    return track(steps, title, count, console=console, transient=True, disable=not shown)
