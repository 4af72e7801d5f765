"""Sheaf diffusion and sheaf wave propagation."""

from cocycle.sheaf.dynamics import Heat, Wave
from cocycle.sheaf.interventions import Intervention, identity_maps, nearest_flat
from cocycle.sheaf.learner import SheafLearner
from cocycle.sheaf.loops import Loops
from cocycle.sheaf.maps import Diagonal, General, Orthogonal
from cocycle.sheaf.network import SheafNetwork, Trace
from cocycle.sheaf.sheaf import Normalization, Sheaf

__all__ = [
    "Diagonal",
    "General",
    "Heat",
    "Intervention",
    "Loops",
    "Normalization",
    "Orthogonal",
    "Sheaf",
    "SheafLearner",
    "SheafNetwork",
    "Trace",
    "Wave",
    "identity_maps",
    "nearest_flat",
]
