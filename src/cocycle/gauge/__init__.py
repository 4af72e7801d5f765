"""GAUGE: a network that gives each node a frame, and the structures on which its frames agree."""

from cocycle.gauge.frames import Flattening, LocalFrames, transports
from cocycle.gauge.network import GaugeLayer, GaugeNetwork, GaugeTrace, Trace
from cocycle.gauge.scorers import HeadMLPScorer, HeadScorer, Paths, RawScorer
from cocycle.gauge.structures import Invariant, invariant_structures

__all__ = [
    "Flattening",
    "GaugeLayer",
    "GaugeNetwork",
    "GaugeTrace",
    "HeadMLPScorer",
    "HeadScorer",
    "Invariant",
    "LocalFrames",
    "Paths",
    "RawScorer",
    "Trace",
    "invariant_structures",
    "transports",
]
