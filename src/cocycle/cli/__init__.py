"""The command line: a thin shell over the Python API."""

import atexit  # noqa: I001
import gc
import sys
import warnings

from cocycle.cli import describing, training, predicting, studies  # noqa: F401  (each adds its commands, in this order)
from cocycle.cli.shell import app

__all__ = ["app"]


@app.callback()
def _start() -> None:
    warnings.filterwarnings("ignore", "`torch.jit.script`", FutureWarning)  # importing PyG gives it, whatever users do
    _spare_the_collector()


def _spare_the_collector() -> None:
    """PyTorch, numba and pandas leave half a million lasting objects. Searching them for garbage, again and again
    while they are imported and several times more at exit, would take a fifth of a short command.
    """
    young, middle, _ = gc.get_threshold()
    gc.set_threshold(young, middle, 100)
    atexit.register(_leave_to_the_system)


def _leave_to_the_system() -> None:
    if "triton" not in sys.modules:  # it prints a list of its objects that were not collected
        gc.freeze()
