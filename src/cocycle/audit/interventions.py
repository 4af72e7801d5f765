"""A trained network, readout and all, with its geometry taken away."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any, cast

from cocycle.audit.layers import core
from cocycle.sheaf import CooperativeNetwork, Orthogonal, SheafNetwork, identity_maps, nearest_flat
from cocycle.training.network import Network


def intervened(network: Network) -> dict[str, Network]:
    """A copy under each intervention that suits its maps. Frames have none."""
    model = core(network.model)
    if not isinstance(model, SheafNetwork | CooperativeNetwork):
        return {}
    suited: dict[str, Callable[[Any], Any]] = {"flattened": identity_maps}
    plane_rotations = isinstance(model.maps, Orthogonal) and model.shape[0] == 2
    if plane_rotations and isinstance(model, SheafNetwork) and not model.edge_channels:
        suited["nearest_flat"] = nearest_flat
    copies = {name: deepcopy(network) for name in suited}
    for name, intervention in suited.items():
        cast(SheafNetwork | CooperativeNetwork, core(copies[name].model)).intervention = intervention
    return copies
