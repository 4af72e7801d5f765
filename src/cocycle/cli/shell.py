"""What all commands share. Each imports the library only when it runs, so that help is immediate."""

import io
import json
import os
import re
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, redirect_stderr, redirect_stdout
from functools import wraps
from pathlib import Path
from typing import Any

import typer
import typer.core

import cocycle
from cocycle import files
from cocycle.cli.arguments import Command, plugin_option
from cocycle.errors import Diverged, InputError
from cocycle.options import as_flags

INTERRUPTED = 130

_SHEET = re.compile(r"(?<=\.xls[xm]):.+$", re.IGNORECASE)  # as in book.xlsx:Nodes


def _torchrun(number: str) -> int:
    """``WORLD_SIZE``, ``RANK`` or ``LOCAL_RANK``; 0 if this process was not started by ``torchrun``."""
    return int(os.environ.get(number, 0)) if "TORCHELASTIC_RUN_ID" in os.environ else 0


class _App(typer.Typer):
    def __call__(self, *arguments: Any, **options: Any) -> Any:
        """Under ``torchrun``, only the first process prints results, and the first on each machine prints errors.

        The others leave with 0 after an error that it will report, or ``torchrun`` might kill it before it has.
        """
        if isinstance(sys.stdout, io.TextIOWrapper):  # Windows writes to files in an encoding that lacks Greek
            sys.stdout.reconfigure(errors="backslashreplace")
        if not _torchrun("RANK"):
            return super().__call__(*arguments, **options)
        silent = _torchrun("LOCAL_RANK") > 0
        try:
            with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()) if silent else nullcontext():
                return super().__call__(*arguments, **options)
        except SystemExit:
            if not silent:
                raise


class _Command(typer.core.TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Click would let the last of two values win."""
        *_, given = self.make_parser(ctx).parse_args(list(args))
        for option in given:
            if given.count(option) > 1 and not (option.multiple or getattr(option, "is_flag", False)):
                ctx.fail(f"{option.opts[0]} takes one value, but is given twice. Keep one of them.")
        return super().parse_args(ctx, args)


app = _App(
    help="Topological deep learning: from your files to a trained, saved and honestly scored model.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def command(*, resumes: bool = False, divisible: bool = False) -> Callable[[Command], Command]:
    """Add a command, with ``--plugin``.

    A user's mistake exits with 2, a run that failed with 1, and Ctrl-C with 130; none shows a traceback.

    Parameters
    ----------
    resumes
        Whether it keeps its progress in the folder ``out``.
    divisible
        Whether the processes of ``torchrun`` can share its work.
    """

    def add(function: Command) -> Command:
        @wraps(function)
        def run(plugins: dict[str, list[Path]], **given: Any) -> None:
            try:
                with _interruptible(), _processes(divisible), _warnings_with_flags():
                    for path in plugins.get("plugin", ()):
                        cocycle.plugins.load_file(path)
                    function(**given)
            except KeyboardInterrupt as error:
                out = given["out"] if resumes else None
                advice = f" The same command goes on from what is saved in {out}." if out else ""
                typer.echo(f"Interrupted.{advice}", err=True)
                raise typer.Exit(INTERRUPTED) from error
            except (InputError, OSError, Diverged, MemoryError) as error:
                typer.echo(f"Error: {as_flags(str(error)) or 'out of memory'}", err=True)
                raise typer.Exit(1 if isinstance(error, Diverged | MemoryError | ChildProcessError) else 2) from error

        return app.command(cls=_Command)(plugin_option(run))

    return add


@contextmanager
def _warnings_with_flags() -> Iterator[None]:
    import logging  # here, so that --help does not wait for it

    def translate(record: logging.LogRecord) -> bool:
        record.msg, record.args = as_flags(record.getMessage()), ()
        return True

    logging.getLogger("cocycle").addFilter(translate)
    try:
        yield
    finally:
        logging.getLogger("cocycle").removeFilter(translate)


@contextmanager
def _interruptible() -> Iterator[None]:
    """Compiled code that is interrupted often raises an error of its own, which then stands for Ctrl-C."""
    usual, interrupted = signal.getsignal(signal.SIGINT), threading.Event()
    if usual is not signal.default_int_handler or threading.current_thread() is not threading.main_thread():
        yield
        return

    def note(*signalled: object) -> None:
        interrupted.set()
        raise KeyboardInterrupt

    signal.signal(signal.SIGINT, note)
    try:
        yield
    except Exception as error:
        if interrupted.is_set():
            raise KeyboardInterrupt from error
        raise
    finally:
        signal.signal(signal.SIGINT, usual)


def _processes(divisible: bool) -> AbstractContextManager[None]:
    if _torchrun("WORLD_SIZE") < 2:
        return nullcontext()
    if not divisible:
        raise InputError(
            "Only train and pretrain divide their work under torchrun, so run this command without it. "
            "compare, benchmark, challenge and study take --jobs and --cluster."
        )
    from cocycle.training.distributed import together

    return together()


def remark(line: str) -> None:
    if not _torchrun("RANK"):
        typer.echo(line, err=True)


def show(value: Any, readable: str, as_json: bool) -> None:
    typer.echo(json.dumps(value, indent=2) if as_json else as_flags(readable))


def news_aside() -> AbstractContextManager[Any]:
    """Ray tells of a lost machine on standard output, which is for the result alone."""
    return redirect_stdout(sys.stderr)


def tables(reading: dict[str, Any]) -> list[Path]:
    single = [reading[name] for name in ("labels", "features") if name in reading]
    return [*reading.get("nodes", ()), *reading.get("cells", ()), *single]


def node_tables(data: list[str], given: list[str]) -> dict[str, Path]:
    """The node table of each data set that has one, from ``DATA=FILE``, or ``FILE`` alone beside one data set."""
    found = {}
    for text in given:
        owner = next((name for name in data if text.startswith(f"{name}=")), data[0] if len(data) == 1 else None)
        if owner is None or owner in found:
            raise InputError(
                f"--nodes {text} does not say which edge table it goes with, or is the second for one. "
                f"Write it like --nodes {data[0]}=nodes.csv, once for each."
            )
        found[owner] = Path(text.removeprefix(f"{owner}="))
    return found


def require_writable(paths: list[Path], overwrite: bool, *inputs: str | Path | None) -> None:
    if _torchrun("RANK"):  # it writes nothing
        return
    named = {name for given in inputs if given for name in (str(given), _SHEET.sub("", str(given)))}
    read = {Path(name).resolve() for name in named if Path(name).exists()}
    for path in paths:
        if read & {path.resolve(), *path.resolve().parents}:
            raise InputError(
                f"{path} is, or lies in, an input of this command, which is never written to. Choose another --out."
            )
        files.require_writable(path, overwrite)
