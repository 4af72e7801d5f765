"""The options of the commands that make many runs."""

import sys
from contextlib import AbstractContextManager, redirect_stdout
from pathlib import Path
from typing import Annotated, Any

from cocycle.cli.arguments import option

Jobs = Annotated[
    int | None, option("Runs at a time; by default, as many as there are cores for.", "--jobs", metavar="N")
]
Cluster = Annotated[str | None, option("Run on the Ray cluster at HOST:PORT.", "--cluster", metavar="ADDRESS")]
Threads = Annotated[int, option("Threads of each run (1). Rounding depends on it.", "--threads", metavar="N")]
Root = Annotated[Path | None, option("Where generated graphs are kept (~/.cache/cocycle).", metavar="DIR")]


def news_aside() -> AbstractContextManager[Any]:
    """Ray tells of a lost machine on standard output, which is for the result alone."""
    return redirect_stdout(sys.stderr)
