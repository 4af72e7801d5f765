"""Learned belief propagation, with a top cell that covers each whole graph."""

from cocycle.belief.models import BeliefClassifier, BeliefNetwork
from cocycle.belief.propagation import BeliefTrace, Propagation, Trace

__all__ = ["BeliefClassifier", "BeliefNetwork", "BeliefTrace", "Propagation", "Trace"]
