"""The command line: a thin shell over the Python API."""

from cocycle.cli import commands, structures, audit, challenge  # noqa: F401, I001  (each adds its commands, in this order)
from cocycle.cli.shell import app

__all__ = ["app"]
