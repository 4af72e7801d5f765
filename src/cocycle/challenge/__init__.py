"""The protocol of the TDL Challenge 2026, for any model."""

from cocycle.challenge.harness import run
from cocycle.challenge.protocol import OFFICIAL, SEEDS, SETTINGS, TASKS, Protocol
from cocycle.challenge.summary import Summary, entrants

__all__ = ["OFFICIAL", "SEEDS", "SETTINGS", "TASKS", "Protocol", "Summary", "entrants", "run"]
