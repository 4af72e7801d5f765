"""The primitives of belief propagation, each after its definition."""

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from cocycle.ops import definitions
from cocycle.ops.cpu import beliefs as beliefs_kernel
from cocycle.ops.cpu import contacts as contacts_kernel
from cocycle.ops.cpu import messages as messages_kernel
from cocycle.ops.cpu.chunks import NodeChunks
from cocycle.ops.devices import constant
from cocycle.ops.dispatch import Primitive, expect_shape

__all__ = ["NodeChunks", "beliefs", "contacts", "messages"]


def _beliefs(
    graphs: NodeChunks, unary: Tensor, incoming: Tensor, coefficients: Tensor, covariates: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    sizes = constant(tuple(np.diff(graphs.starts).tolist()), unary.device, torch.int64)
    owner = torch.repeat_interleave(sizes, output_size=len(unary))
    log_q = (unary + incoming + (coefficients.index_select(0, owner) * covariates[:, None]).sum(2)).log_softmax(1)
    q = log_q.exp()
    terms = q[..., None] * torch.cat([covariates[:, None].expand(-1, q.shape[1], -1), torch.stack([q, incoming], 2)], 2)
    return log_q, q, terms.new_zeros(len(coefficients), *terms.shape[1:]).index_add(0, owner, terms)


def beliefs(
    graphs: NodeChunks,
    unary: Float[Tensor, "nodes classes"],
    incoming: Float[Tensor, "nodes classes"],
    coefficients: Float[Tensor, "graphs classes k"],
    covariates: Float[Tensor, "nodes k"],
) -> tuple[Float[Tensor, "nodes classes"], Float[Tensor, "nodes classes"], Float[Tensor, "graphs classes k+2"]]:
    """log q and ``q_i = softmax(unary_i + incoming_i + coefficients_g covariates_i)``, where g is the graph of i.

    Then, for each graph and class, the sums over the nodes of q times each covariate, q² and q times incoming.
    """
    nodes, classes, k = graphs.arcs.shape[0], unary.shape[-1], covariates.shape[-1]
    expect_shape("unary", unary, nodes, classes)
    expect_shape("incoming", incoming, nodes, classes)
    expect_shape("coefficients", coefficients, len(graphs.starts) - 1, classes, k)
    expect_shape("covariates", covariates, nodes, k)
    evaluate = _beliefs if covariates.requires_grad else _BELIEFS  # the kernel takes covariates as fixed
    return evaluate(graphs, unary, incoming, coefficients, covariates)


def _contacts(graphs: NodeChunks, q: Tensor, weights: Tensor) -> Tensor:
    aggregated = definitions.product(graphs.arcs, weights[:, None], None, q[:, None])[:, 0]
    sizes = np.diff(graphs.starts).tolist()
    return torch.stack([part.T @ others for part, others in zip(q.split(sizes), aggregated.split(sizes), strict=True)])


def contacts(
    graphs: NodeChunks, q: Float[Tensor, "nodes classes"], weights: Float[Tensor, " arcs"]
) -> Float[Tensor, "graphs classes classes"]:
    """``Σ weights_ij q_i q_jᵀ`` over the arcs of each graph: how many are expected to join each pair of classes.

    Both arcs of an edge must have the same weight.
    """
    expect_shape("q", q, graphs.arcs.shape[0], q.shape[-1])
    expect_shape("weights", weights, graphs.arcs.entries)
    evaluate = _contacts if weights.requires_grad else _CONTACTS  # the kernel takes weights as fixed
    return evaluate(graphs, q, weights)


def _messages(
    graphs: NodeChunks, q: Tensor, previous: Tensor, affinity: Tensor, gates: Tensor
) -> tuple[Tensor, Tensor]:
    arcs = graphs.arcs
    cavities = q.index_select(0, arcs.index("columns", q.device)) / arcs.mirror(previous)
    by_graph = (cavities / cavities.sum(1, keepdim=True)).split(np.diff(arcs.indptr[graphs.starts]).tolist())
    m = 1 - gates[:, None] + gates[:, None] * torch.cat(list(map(torch.matmul, by_graph, affinity)))
    return m, torch.zeros_like(q).index_add(0, arcs.index("rows", q.device), m.log())


def messages(
    graphs: NodeChunks,
    q: Float[Tensor, "nodes classes"],
    previous: Float[Tensor, "arcs classes"],
    affinity: Float[Tensor, "graphs classes classes"],
    gates: Float[Tensor, " arcs"],
) -> tuple[Float[Tensor, "arcs classes"], Float[Tensor, "nodes classes"]]:
    """The message m from each neighbour j of each node i, and the aggregate at each node: ``Σ_j log m_ij``.

    ``m_ij = 1 − gates_ij + gates_ij c affinity_g``. The cavity distribution c is ``q_j / previous_ji``, scaled to sum
    to 1: the belief of j without the last message from i. Affinities are positive, and gates lie in [0, 1].
    """
    arcs, classes = graphs.arcs, q.shape[-1]
    expect_shape("q", q, arcs.shape[0], classes)
    expect_shape("previous", previous, arcs.entries, classes)
    expect_shape("affinity", affinity, len(graphs.starts) - 1, classes, classes)
    expect_shape("gates", gates, arcs.entries)
    return _MESSAGES(graphs, q, previous, affinity, gates)


_BELIEFS = Primitive(_beliefs, beliefs_kernel, results=3)
_CONTACTS = Primitive(_contacts, contacts_kernel)
_MESSAGES = Primitive(_messages, messages_kernel, results=2)
