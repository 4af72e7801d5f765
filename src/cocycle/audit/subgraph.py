"""A part of a graph that is small enough to draw."""

from typing import Any

import networkx as nx
import numpy as np
from scipy.sparse.csgraph import breadth_first_order

from cocycle import ops
from cocycle.ops.pattern import Indices
from cocycle.topology import Complex, polygons
from cocycle.topology.rows import take
from cocycle.training.metrics import Array

MAX_NODES, MAX_CELLS = 160, 600
POOL = 200_000  # cells among which a subgraph is grown
FANOUT = 3
LISTED = 10


def subgraph(K: Complex, read: Indices, twist: Array) -> dict[str, Any]:
    """Positions, edges, and cells with their twist: all of a small graph, else the surroundings of a random node."""
    rng, every = np.random.default_rng(0), polygons(K)
    pool = take(every, read if len(read) <= POOL else rng.choice(read, POOL, replace=False))
    seed = int(rng.choice(np.unique(pool.columns)))
    order = breadth_first_order(ops.Operator(K.arcs).to_scipy(), seed, return_predecessors=False)
    if len(order) > MAX_NODES:
        order = np.array(list(dict.fromkeys([*_through_cells(pool, seed, rng), *order[:MAX_NODES]]))[:MAX_NODES])
    place = np.full(K.count(0), MAX_NODES, np.int16)
    place[order] = np.arange(len(order))
    needs = np.maximum.reduceat(place[every.columns], every.indptr[:-1])[read]  # the latest of each cell's nodes
    count = min(len(order), np.partition(needs, MAX_CELLS)[MAX_CELLS] if len(needs) > MAX_CELLS else MAX_NODES)
    inside, edges = np.flatnonzero(needs < count), place[K.edges]
    edges = edges[edges.max(1) < count].tolist()
    G = nx.empty_graph(int(count))
    G.add_edges_from(edges)
    positions = nx.spring_layout(G, pos=nx.kamada_kawai_layout(G), iterations=25, seed=0)
    return {
        "whole": bool(count == K.count(0)),
        "ids": [str(name) for name in K.ids[order[:count]]],
        "positions": [positions[node].round(3).tolist() for node in range(count)],
        "edges": edges,
        "cells": [place[_nodes(every, cell)].tolist() for cell in read[inside]],
        "twist": twist[inside].round(4).tolist(),
    }


def most_twisted(K: Complex, names: Array | None, read: Indices, twist: Array) -> list[dict[str, Any]]:
    """By the user's ids. ``names`` are those of the complexes."""
    sizes = np.nan_to_num(twist, nan=-1)
    top = np.argpartition(-sizes, min(LISTED, len(sizes) - 1))[:LISTED]
    found = []
    for position in sorted(top[sizes[top] >= 0], key=lambda position: (-sizes[position], position)):
        nodes = _nodes(polygons(K), read[position])
        owner = K.membership().pattern.rows[nodes[0]]
        where = {"complex": str(owner if names is None else names[owner])} if len(K) > 1 else {}
        found.append({"nodes": [str(name) for name in K.ids[nodes]], "twist": float(twist[position])} | where)
    return found


def _nodes(cells: ops.Pattern, cell: int) -> Indices:
    return cells.columns[cells.indptr[cell] : cells.indptr[cell + 1]]


def _through_cells(cells: ops.Pattern, seed: int, rng: np.random.Generator) -> list[int]:
    """Breadth first, by a few of each node's cells, so that a hub does not fill the picture."""
    holders, order = cells.transposition.pattern, [seed]
    for node in order:
        if len(order) >= MAX_NODES:
            break
        for cell in rng.permutation(_nodes(holders, node))[:FANOUT]:
            order += [new for new in _nodes(cells, cell).tolist() if new not in order]
    return order
