"""The command line: a thin shell over the Python API."""

from cocycle.cli.commands import app

__all__ = ["app"]
