"""Which two columns of an edge table hold the ends, and whether they are nodes of two kinds."""

import re
from itertools import combinations, product

import numpy as np
import pandas as pd

from cocycle.data.attributes import key
from cocycle.data.table import Table
from cocycle.data.table.columns import TIME
from cocycle.data.table.dates import DATE
from cocycle.data.table.strings import positions
from cocycle.errors import InputError
from cocycle.options import keyword

MOST_CANDIDATES = 12
NODE = "(?:node|vertex|id|node ?id|name)"
ID_SPACE = r"(?:\(.*\))?"  # as in Neo4j's :ID(Person)
_FAMILIES = [
    (re.compile(f"#?(?:{source})"), re.compile(target))
    for source, target in {
        rf"source ?{NODE}?": rf"(?:target|dest(?:ination)?) ?{NODE}?",
        rf"src ?{NODE}?": rf"(?:dst|dest|tgt|trg) ?{NODE}?",
        rf"{NODE} ?[1a]": rf"{NODE} ?[2b]",
        rf":start id{ID_SPACE}": rf":end id{ID_SPACE}",
        "u": "v",
        rf"from ?{NODE}?": rf"to ?{NODE}?",
        rf"start ?{NODE}?": rf"end ?{NODE}?",
    }.items()
]
_PERIODS = ("from", "start")  # an edge's source, or the time from which it held
_TRIPLES = (["head", "relation", "tail"], ["subject", "predicate", "object"])
_MARK = re.compile(r"\d+|\b[abij]\b|(?:id|idx|index|no|nr|num|number|name|key|code)\b|\W")
_RELATIVE = re.compile(  # such a word names a node by its relation to another of its kind
    r"\b(?:source|target|src|dst|from|to|start|end|head|tail|subject|object|orig|dest|left|right|first|second|other|row"
    r"|col|friend|follow|parent|child|manager|boss|mentor|call|send|rec[ei]|pay|win|los|home|away|cit(?:e|ing)|ref"
    r"|neighbo|partner|contact|ego|alter|pre|succ|next|trust|rate[re])"
)
_ACTOR = re.compile(
    "user|customer|client|member|reader|viewer|listener|visitor|reviewer|student|author|patient|actor|drug"
)
_THING = re.compile(
    "item|product|movie|film|book|song|track|artist|album|article|paper|post|video|game|business|store|shop|merchant"
    "|course|group|club|tag|disease|sku"
)


def named_ends(names: list[str]) -> list[list[int]]:
    """The places of each pair of columns whose names are usual for ends; of a mixed pair, only if there is no other."""
    keys = list(map(key, names))
    if keys[:3] in _TRIPLES:
        return [[0, 2]]
    found = [[[i for i, name in enumerate(keys) if end.fullmatch(name)] for end in family] for family in _FAMILIES]
    if pairs := [list(pair) for sources, targets in found for pair in zip(sources, targets, strict=False)]:
        return pairs
    sources, targets = ([i for family in found for i in family[end]] for end in (0, 1))
    return [list(pair) for pair in product(sources, targets)]


def choose_ends(table: Table, names: list[str], ids: pd.Index | None, heading: str) -> list[str]:
    """Of these columns, the only two that fit. ``ids`` are those that a node table may have."""
    named = [[names[i] for i in pair] for pair in named_ends(names)]
    if len(names) == 2:
        return named[0] if named else names
    samples = {
        name: table.sample(name) for name in dict.fromkeys([*names[:MOST_CANDIDATES], *np.ravel(named).tolist()])
    }
    values = {name: set(sample.unique().tolist()) for name, sample in samples.items()}
    fitting = [name for name, sample in samples.items() if _may_be_ids(name, sample)]

    def shared(pair: list[str]) -> float:
        return len(values[pair[0]] & values[pair[1]]) / max(len(values[pair[0]] | values[pair[1]]), 1)

    def is_relabelled(pair: list[str], other: list[str]) -> bool:
        both = pd.DataFrame(
            {i: pd.concat([samples[name] for name in some]).array for i, some in enumerate((pair, other))}
        )
        return len(both.drop_duplicates()) == both[0].nunique() == both[1].nunique()

    readings = [pair for pair in named if key(pair[0]) not in _PERIODS or set(pair) <= set(fitting)] or [
        pair for pair in named if len(fitting) < 2 or set(pair) & set(fitting)
    ]
    plain = [pair for pair in readings if key(pair[0]) not in _PERIODS]
    others = [name for name in fitting if name not in np.ravel(named)]
    first = others[:2] if len(others) > 1 and others[:2] == fitting[:2] else None
    if plain:
        readings = plain + ([first] if first and _are_siblings(*first) and shared(first) else [])
    elif readings:
        is_rival = first and (shared(first) or two_kinds(*first) is not None)
        readings += [first] if first and is_rival and all(_are_numbers(samples[end]) for end in readings[0]) else []
    else:
        pairs = [list(pair) for pair in combinations(fitting, 2)]
        readings = [pair for pair in pairs if two_kinds(*pair) or (_are_siblings(*pair) and shared(pair))]
        if first and (not readings or shared(first) > shared(readings[0])) and key(first[0]) != "id":
            rivals = [shared([first[1], name]) for name in fitting[2:]]
            apart = not any(rivals) and not any(_are_numbers(samples[end]) for end in first)
            is_best = max(rivals, default=-1) < shared(first) and not (any(rivals) and _counts_rows(samples[first[0]]))
            readings = [first, *readings] if is_best or apart or two_kinds(*first) is False else readings
        readings = readings[:1] if first in readings[:1] and two_kinds(*readings[0]) is not None else readings
    if ids is not None and len(readings) > 1:
        listed = [pair for pair in readings if all((positions(samples[end], ids) >= 0).mean() > 0.5 for end in pair)]
        readings = listed or readings
    if (
        readings
        and all(is_relabelled(readings[0], other) for other in readings[1:] if other not in named[:1])
        and (len(readings) == 1 or all(pair in named for pair in readings))
    ):
        return readings[0]
    if readings:
        raise InputError(
            f"{heading} does not tell which columns hold the ends of an edge. Pass "
            f"{' or '.join(keyword('ends', ','.join(pair)) for pair in readings[:3])}. {table.first_rows()}"
        )
    raise InputError(
        f"{heading} does not tell which columns hold the ends of an edge. Name the two with `ends=`; or pass "
        f"`graph_id=` for a column of graphs, or `hyperedge=` for rows of node and hyperedge. {table.first_rows()}"
    )


def two_kinds(source: str, target: str) -> bool | None:
    """What the names of two columns say: user and film are two kinds, and user and friend are one."""
    stems = _stem(source), _stem(target)
    if min(map(len, stems)) < 2 or set(stems[0].split()) & set(stems[1].split()) or named_ends([source, target]):
        return False
    if any(_ACTOR.fullmatch(one) and _THING.fullmatch(other) for one, other in (stems, stems[::-1])):
        return True
    return False if any(map(_RELATIVE.search, stems)) else None


def is_called_after(column: str, end: str) -> bool:
    """As user_name is after user_id, or users.csv."""
    return bool(_stem(end)) and _stem(end) in _stem(column)


def _stem(name: str) -> str:
    return " ".join(_MARK.sub(" ", key(name)).split())


def _are_siblings(one: str, other: str) -> bool:
    """Like team1 and team2, or home_team and away_team."""
    words = (set(_stem(name).split()) for name in (one, other))
    return bool(set.intersection(*words))


def _may_be_ids(name: str, sample: pd.Series) -> bool:
    is_measured = sample.str.fullmatch(rf"{DATE.pattern}|-?\d*[.,]\d*[1-9]\d*|").mean() > 0.5
    return not (is_measured or TIME.fullmatch(key(name)))


def _are_numbers(sample: pd.Series) -> bool:
    return bool(sample.str.isdigit().mean() > 0.5)


def _counts_rows(sample: pd.Series) -> bool:
    return bool(sample.is_unique and sample.str.isdigit().all())
