"""The options of the commands that make many runs."""

from typing import Annotated

from cocycle.cli.arguments import option

Jobs = Annotated[
    int | None, option("Runs at a time; by default, as many as there are cores for.", "--jobs", metavar="N")
]
Cluster = Annotated[str | None, option("Run on the Ray cluster at HOST:PORT.", "--cluster", metavar="ADDRESS")]
Threads = Annotated[int, option("Threads of each run (1). Rounding depends on it.", "--threads", metavar="N")]
