"""Sheaf diffusion and wave propagation, and cooperative, bundle and hypergraph sheaf networks."""

from cocycle.sheaf.base import SheafTrace
from cocycle.sheaf.bundle import BundleNetwork, HeatKernel
from cocycle.sheaf.cooperative import CooperativeNetwork, CooperativeSheaf
from cocycle.sheaf.deep import DeepSheafNetwork
from cocycle.sheaf.dynamics import Heat, PolynomialHeat, Wave
from cocycle.sheaf.holonomy_readout import Loops
from cocycle.sheaf.hypergraph import HypergraphSheaf, HypergraphSheafNetwork
from cocycle.sheaf.interventions import Intervention, identity_maps, nearest_flat
from cocycle.sheaf.learner import SheafLearner
from cocycle.sheaf.maps import Diagonal, General, Orthogonal
from cocycle.sheaf.network import SheafNetwork, Trace
from cocycle.sheaf.sheaf import Normalization, Sheaf

__all__ = [
    "BundleNetwork",
    "CooperativeNetwork",
    "CooperativeSheaf",
    "DeepSheafNetwork",
    "Diagonal",
    "General",
    "Heat",
    "HeatKernel",
    "HypergraphSheaf",
    "HypergraphSheafNetwork",
    "Intervention",
    "Loops",
    "Normalization",
    "Orthogonal",
    "PolynomialHeat",
    "Sheaf",
    "SheafLearner",
    "SheafNetwork",
    "SheafTrace",
    "Trace",
    "Wave",
    "identity_maps",
    "nearest_flat",
]
