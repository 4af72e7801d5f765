"""The primitives of belief propagation, each after its definition."""

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from cocycle.ops import definitions
from cocycle.ops.cpu import beliefs as beliefs_kernel
from cocycle.ops.cpu import contacts as contacts_kernel
from cocycle.ops.cpu import messages as messages_kernel
from cocycle.ops.cpu.stretches import Stretches
from cocycle.ops.devices import constant
from cocycle.ops.dispatch import Primitive, expect_shape

__all__ = ["Stretches", "beliefs", "contacts", "messages"]


def _beliefs(
    graphs: Stretches, own: Tensor, heard: Tensor, slopes: Tensor, traits: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    sizes = constant(tuple(np.diff(graphs.starts).tolist()), own.device, torch.int64)
    owner = torch.repeat_interleave(sizes, output_size=len(own))
    log_q = (own + heard + (slopes.index_select(0, owner) * traits[:, None]).sum(2)).log_softmax(1)
    q = log_q.exp()
    terms = q[..., None] * torch.cat([traits[:, None].expand(-1, q.shape[1], -1), torch.stack([q, heard], 2)], 2)
    return log_q, q, terms.new_zeros(len(slopes), *terms.shape[1:]).index_add(0, owner, terms)


def beliefs(
    graphs: Stretches,
    own: Float[Tensor, "nodes classes"],
    heard: Float[Tensor, "nodes classes"],
    slopes: Float[Tensor, "graphs classes k"],
    traits: Float[Tensor, "nodes k"],
) -> tuple[Float[Tensor, "nodes classes"], Float[Tensor, "nodes classes"], Float[Tensor, "graphs classes k+2"]]:
    """log q and ``q_i = softmax(own_i + heard_i + slopes_g traits_i)``, where g is the graph of i.

    Then, for each graph and class, the sums over the nodes of q times each trait, of q², and of q times heard.
    """
    nodes, classes, k = graphs.arcs.shape[0], own.shape[-1], traits.shape[-1]
    expect_shape("own", own, nodes, classes)
    expect_shape("heard", heard, nodes, classes)
    expect_shape("slopes", slopes, len(graphs.starts) - 1, classes, k)
    expect_shape("traits", traits, nodes, k)
    evaluate = _beliefs if traits.requires_grad else _BELIEFS  # the kernel takes traits as fixed
    return evaluate(graphs, own, heard, slopes, traits)


def _contacts(graphs: Stretches, q: Tensor, weights: Tensor) -> Tensor:
    around = definitions.product(graphs.arcs, weights[:, None], None, q[:, None])[:, 0]
    sizes = np.diff(graphs.starts).tolist()
    return torch.stack([own.T @ others for own, others in zip(q.split(sizes), around.split(sizes), strict=True)])


def contacts(
    graphs: Stretches, q: Float[Tensor, "nodes classes"], weights: Float[Tensor, " arcs"]
) -> Float[Tensor, "graphs classes classes"]:
    """``Σ weights_ij q_i q_jᵀ`` over the arcs of each graph: how many are expected to join each pair of classes.

    Both arcs of an edge must have the same weight.
    """
    expect_shape("q", q, graphs.arcs.shape[0], q.shape[-1])
    expect_shape("weights", weights, graphs.arcs.entries)
    evaluate = _contacts if weights.requires_grad else _CONTACTS  # the kernel takes weights as fixed
    return evaluate(graphs, q, weights)


def _messages(graphs: Stretches, q: Tensor, before: Tensor, affinity: Tensor, trust: Tensor) -> tuple[Tensor, Tensor]:
    arcs = graphs.arcs
    cavities = q.index_select(0, arcs.index("columns", q.device)) / arcs.mirror(before)
    by_graph = (cavities / cavities.sum(1, keepdim=True)).split(np.diff(arcs.indptr[graphs.starts]).tolist())
    told = 1 - trust[:, None] + trust[:, None] * torch.cat(list(map(torch.matmul, by_graph, affinity)))
    return told, torch.zeros_like(q).index_add(0, arcs.index("rows", q.device), told.log())


def messages(
    graphs: Stretches,
    q: Float[Tensor, "nodes classes"],
    before: Float[Tensor, "arcs classes"],
    affinity: Float[Tensor, "graphs classes classes"],
    trust: Float[Tensor, " arcs"],
) -> tuple[Float[Tensor, "arcs classes"], Float[Tensor, "nodes classes"]]:
    """What each node i is told by each neighbour j, and what it hears in all: ``Σ_j log told_ij``.

    ``told_ij = 1 − trust_ij + trust_ij c affinity_g``, where c is ``q_j / before_ji``, scaled to sum to 1:
    the belief of j, leaving out what i told it before. Affinities are positive, and trusts lie in [0, 1].
    """
    arcs, classes = graphs.arcs, q.shape[-1]
    expect_shape("q", q, arcs.shape[0], classes)
    expect_shape("before", before, arcs.entries, classes)
    expect_shape("affinity", affinity, len(graphs.starts) - 1, classes, classes)
    expect_shape("trust", trust, arcs.entries)
    return _MESSAGES(graphs, q, before, affinity, trust)


_BELIEFS = Primitive(_beliefs, beliefs_kernel, results=3)
_CONTACTS = Primitive(_contacts, contacts_kernel)
_MESSAGES = Primitive(_messages, messages_kernel, results=2)
