"""The directions of a graph's edges, as a flow that layers can read."""

from dataclasses import replace

import numpy as np
import torch

from cocycle.data import Dataset
from cocycle.nn.inputs import edges_between
from cocycle.ops.pattern import Indices


def with_direction(data: Dataset, arcs: Indices) -> Dataset:
    """With a last flow of 1 along each of the ``arcs``, which is 0 on an edge that goes both ways."""
    K = data.complex
    edges = edges_between(K, arcs)
    arcs, edges = arcs[edges >= 0], edges[edges >= 0]
    flow = torch.from_numpy(np.bincount(edges, np.where(K.edges[edges, 0] == arcs[:, 0], 1, -1), K.count(1)))
    given = K.flows[1] if 1 in K.flows else torch.zeros(K.count(1), 0)
    names = (*data.flow_names, "(direction)") if len(data.flow_names) == given.shape[1] else ()
    flows = {**K.flows, 1: torch.cat([given, flow[:, None].to(given)], dim=1)}
    return replace(data, complex=replace(K, flows=flows), flow_names=names)
