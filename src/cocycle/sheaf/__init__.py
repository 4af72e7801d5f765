"""Sheaf diffusion and sheaf wave propagation."""

from cocycle.sheaf.deep import DeepSheafNetwork
from cocycle.sheaf.dynamics import Heat, Wave
from cocycle.sheaf.holonomy_readout import Loops
from cocycle.sheaf.interventions import Intervention, identity_maps, nearest_flat
from cocycle.sheaf.learner import SheafLearner
from cocycle.sheaf.maps import Diagonal, General, Orthogonal
from cocycle.sheaf.network import SheafNetwork, SheafTrace, Trace
from cocycle.sheaf.sheaf import Normalization, Sheaf

__all__ = [
    "DeepSheafNetwork",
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
    "SheafTrace",
    "Trace",
    "Wave",
    "identity_maps",
    "nearest_flat",
]
