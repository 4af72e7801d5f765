"""Many independent runs: in this process, in local processes, or on a Ray cluster."""

from cocycle.workers.messages import on_threads, release
from cocycle.workers.pool import Workers

__all__ = ["Workers", "on_threads", "release"]
