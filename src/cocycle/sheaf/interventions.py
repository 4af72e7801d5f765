"""Ablations of a learned sheaf, which show whether the network needs it. See `SheafNetwork.under`."""

from collections.abc import Callable
from typing import overload

import numpy as np
import torch

from cocycle import ops
from cocycle.errors import InputError
from cocycle.sheaf.cooperative import Conformal, CooperativeSheaf
from cocycle.sheaf.sheaf import Sheaf
from cocycle.topology.potentials import potentials

Intervention = Callable[[Sheaf], Sheaf]


@overload
def identity_maps(sheaf: Sheaf) -> Sheaf: ...
@overload
def identity_maps(sheaf: CooperativeSheaf) -> CooperativeSheaf: ...
def identity_maps(sheaf: Sheaf | CooperativeSheaf) -> Sheaf | CooperativeSheaf:
    """Flatten: every map and signature becomes I, and the edges keep their weights.

    This removes more than the holonomy: transports that were flat, but not I, go too.
    """
    if isinstance(sheaf, CooperativeSheaf):
        identity = Conformal(torch.ones_like(sheaf.source.scale), _identities(sheaf.source.rotation))
        return CooperativeSheaf(sheaf.neighbours, identity, identity)
    return Sheaf(sheaf.arcs, _identities(sheaf.maps), weights=sheaf.weights)


def nearest_flat(sheaf: Sheaf) -> Sheaf:
    """Remove the holonomy alone: the angle of each transport becomes its least-squares fit ``φ_v − φ_u``.

    It is for plane rotations, and is not differentiable.
    """
    if not _has_plane_rotations(sheaf):
        raise InputError(
            "The nearest flat connection is for plane rotations on edges: maps=orthogonal and stalk=2, with no edge "
            "features or fixed rows. For other sheaves, use identity_maps."
        )
    T = sheaf.transports().cpu().double().numpy(force=True)
    phi = potentials(sheaf.arcs, np.arctan2(T[:, 1, 0], T[:, 0, 0]))
    maps = ops.exponential(torch.from_numpy(-phi[sheaf.arcs.rows, None]), 2)
    return Sheaf(sheaf.arcs, maps.to(sheaf.maps), weights=sheaf.weights)


def _identities(maps: ops.Blocks) -> ops.Blocks:
    return torch.ones_like(maps) if maps.ndim == 2 else torch.eye(maps.shape[1]).to(maps).repeat(len(maps), 1, 1)


def _has_plane_rotations(sheaf: Sheaf) -> bool:
    if not isinstance(sheaf, Sheaf) or sheaf.maps.shape[1:] != (2, 2):
        return False
    a, b, c, d = sheaf.transports().flatten(1).T
    return bool((torch.stack([a - d, b + c, a * a + c * c - 1]).abs() < 1e-4).all())
