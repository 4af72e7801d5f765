"""Inputs that blow up: each costs no more than its input and output, or is refused."""

from itertools import combinations, product

import numpy as np
import pytest
import torch

from cocycle import graph, hypergraph, lift, simplicial_complex
from cocycle.errors import TooLarge

MANY = 100_000


def star(hub, rim=False):
    leaves = np.delete(np.arange(MANY + 1), hub)
    spokes, ring = np.stack([np.full(MANY, hub), leaves], 1), np.stack([leaves, np.roll(leaves, 1)], 1)
    return graph(np.concatenate([spokes, ring]) if rim else spokes)


def necklace(hubs=30):
    """Hubs in a ring, each joined to the next by two paths of two edges."""
    return graph([(end % hubs, hubs + 2 * i + side) for i in range(hubs) for side in (0, 1) for end in (i, i + 1)])


def test_the_complete_graph():
    K = graph(combinations(range(200), 2))
    assert lift.cliques(K, 1).counts == (200, 19_900)
    for lifting in (lift.cliques, lift.cycles, lift.combinatorial):
        assert lifting(K).counts == (200, 19_900, 1_313_400)
    assert lift.clusters(K).counts == (200, 19_900, 1, 1)
    with pytest.raises(TooLarge, match=r"rank 3 .* limit is 50,000,000.*max_cells"):
        lift.cliques(K, 3)
    with pytest.raises(TooLarge, match=r"rank 3 .*max_cells"):
        lift.rips(graph([], x=torch.zeros(200)), 1, rank=3)


@pytest.mark.parametrize("hub", [0, MANY // 2, MANY])
def test_a_hub_costs_linear_time_wherever_it_is_numbered(hub):
    K, wheel = star(hub), star(hub, rim=True)
    for lifting in (lift.cliques, lift.combinatorial, lambda K: lift.cycles(K, max_work=20 * MANY)):
        assert (lifting(K).count(2), lifting(wheel).count(2)) == (0, MANY)
    assert lift.cycles(wheel, None, max_work=20 * MANY).count(2) == MANY + 1
    assert lift.khop(K).structure.members(1).entries == 3 * MANY + 1
    assert lift.hyperedges(K).count(1) == MANY
    assert lift.clusters(K).counts == (MANY + 1, MANY, 1, 1)
    with pytest.raises(TooLarge, match=r"limit is 100,000,000.*max_entries"):
        lift.khop(K, 2)


def test_a_hub_stays_cheap_in_partitions_and_walks_and_is_refused_where_it_makes_pairs():
    K = star(MANY // 2)
    assert lift.communities(K).count(1) == lift.curvature(K).count(1) == 1
    assert lift.diffusion(K, max_work=3 * MANY).structure.members(1).entries == 2 * MANY + 6
    with pytest.raises(TooLarge, match=r"faces.*max_cells"):
        lift.neighbourhoods(K)
    with pytest.raises(TooLarge, match=r"limit is 1,000,000.*max_entries"):
        lift.hop_rips(K, rank=1, max_entries=10**6)
    with pytest.raises(TooLarge, match=r"neighbours make 166,666,666,650,000 triangles.*max_cells"):
        lift.hop_rips(K)
    with pytest.raises(TooLarge, match=r"arcs, and the limit is 1,000.*max_work"):
        lift.diffusion(K, max_work=1000)
    with pytest.raises(TooLarge, match=r"10,000,200,000 entries.*max_entries"):
        lift.cofaces(simplicial_complex([(0, 1, page) for page in range(2, MANY + 2)]))


def test_nested_and_repeated_hyperedges():
    chain = hypergraph([range(size) for size in range(2, 100)])
    assert lift.inclusion(chain, rank=3).counts == (99, 1, 1, 96)
    with pytest.raises(TooLarge, match="nest more than 64 deep"):
        lift.inclusion(chain)
    with pytest.raises(TooLarge, match=r"limit is 1,000.*max_work"):
        lift.inclusion(chain, max_work=1000)
    assert lift.inclusion(hypergraph(np.tile([0, 1, 2], (MANY, 1))), max_work=MANY).counts == (3, MANY, 0)


def test_triangulations_that_would_blow_up():
    along, zeros = torch.linspace(-1, 1, MANY), torch.zeros(MANY)
    skew_lines = torch.cat([torch.stack([along, zeros, zeros], 1), torch.stack([zeros, along, zeros + 1], 1)])
    for x in (skew_lines, torch.rand(MANY, 8)):
        with pytest.raises(TooLarge, match=r"would have about .*max_cells"):
            lift.delaunay(graph([], x=x))
    with pytest.raises(TooLarge, match=r"9 coordinates, and the limit .* is 8"):
        lift.delaunay(graph([], x=torch.rand(20, 9)))


def test_one_huge_hyperedge():
    H = hypergraph(np.arange(MANY)[None])
    assert lift.singletons(H).count(1) == MANY + 1
    for name in ("simplices:rank=1", "combinatorial"):
        with pytest.raises(TooLarge, match=r"4,999,950,000 faces.* limit is 50,000,000.*max_cells"):
            lift.by_name(name)(H)
    with pytest.raises(TooLarge, match="max_cells"):
        simplicial_complex(np.arange(MANY)[None])


def test_one_set_of_forty_nodes():
    H = hypergraph([range(40)])
    assert lift.simplices(H).counts == (40, 780, 9880)
    assert lift.combinatorial(H).counts == (40, 780, 1)
    with pytest.raises(TooLarge, match=f"{2**40 - 1 - 40:,} faces"):
        lift.simplices(H, 39)


def test_exponentially_many_long_cycles():
    assert lift.cycles(necklace(), max_work=2000).counts == (90, 120, 30)
    assert lift.cycles(necklace(10), None).count(2) == 10 + 2**10
    with pytest.raises(TooLarge, match=r"limit is 100,000,000.*max_entries"):
        lift.cycles(necklace(), None)


def test_exponentially_many_dead_ends_are_not_tried():
    assert lift.cycles(graph(necklace().edges[2:]), None, max_work=MANY).count(2) == 29


def test_too_many_short_cycles():
    with pytest.raises(TooLarge, match=r"chordless cycles, and the limit is 10,000,000.*max_cells"):
        lift.cycles(graph(product(range(100), range(100, 200))))


def test_too_many_points():
    line = graph([], x=torch.arange(float(MANY)))
    with pytest.raises(TooLarge, match=r"4,999,950,000 pairs.*max_cells"):
        lift.rips(line, MANY)
    with pytest.raises(TooLarge, match=r"10,000,000,000 entries.*max_entries"):
        lift.knn(line, MANY)
    with pytest.raises(TooLarge, match=r"40,000,000,000 pairs.*max_comparisons"):
        lift.knn(graph([], x=torch.zeros(2 * MANY, 16)))
    with pytest.raises(TooLarge, match=r"40,000,000,000 pairs.*max_comparisons"):
        lift.voronoi(graph([], x=torch.zeros(2 * MANY, 16)), ratio=1)


@pytest.mark.parametrize(
    ("name", "option", "needed"),
    [
        ("cliques:rank=3", "max_cells", 15),
        ("cycles", "max_cells", 10),
        ("cycles", "max_entries", 30),
        ("khop", "max_entries", 25),
        ("khop", "max_work", 20),
        ("knn:k=2", "max_entries", 15),
        ("balls:radius=99,centres=2", "max_entries", 10),
        ("delaunay", "max_cells", 4),
        ("hop_rips", "max_cells", 10),
        ("neighbourhoods", "max_cells", 50),
        ("diffusion:k=2", "max_entries", 15),
        ("cofaces", "max_entries", 90),
    ],
)
def test_a_limit_admits_exactly_its_number(name, option, needed):
    K = graph(combinations(range(5), 2), x=torch.randn(5))
    assert lift.by_name(f"{name},{option}={needed}")(K).counts == lift.by_name(name)(K).counts
    with pytest.raises(TooLarge, match=f" {needed} .*limit is {needed - 1}.*{option}"):
        lift.by_name(f"{name},{option}={needed - 1}")(K)


def test_a_long_search_is_refused():
    with pytest.raises(TooLarge, match=r"arcs, and the limit is 1,000.*max_work"):
        lift.cycles(necklace(), None, max_work=1000)
