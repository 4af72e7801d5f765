"""Which two columns of an edge table hold the ends, and whether they are nodes of two kinds."""

import re
from itertools import chain, pairwise, product

import pandas as pd

from cocycle.data.attributes import key
from cocycle.data.table import Table
from cocycle.data.table.columns import TIME
from cocycle.data.table.dates import DATE
from cocycle.data.table.strings import positions
from cocycle.errors import InputError
from cocycle.options import keyword

type Pair = tuple[str, str]
type Samples = dict[str, pd.Series]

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
_OPPOSITES = re.compile(
    "sender,(?:receiver|recipient)|home,(?:away|visitor)|caller,callee|follower,(?:followee|followed|following)"
    "|payer,payee|winner,loser|parent,child|citing,cited|buyer,seller|exporter,importer|white,black|left,right"
    "|orig(?:in)?,dest(?:ination)?|ego,alter|lender,borrower|predator,prey|(?:user|person),friend"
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
    named = [(names[source], names[target]) for source, target in named_ends(names)]
    if len(names) == 2 or named == [tuple(names[:2])]:
        return list(named[0]) if named else names
    samples = {name: table.sample(name) for name in dict.fromkeys(chain(names[:MOST_CANDIDATES], *named))}
    readings = _readings(samples, named)
    if ids is not None:
        readings = [p for p in readings if all((positions(samples[n], ids) >= 0).mean() > 0.5 for n in p)] or readings
    rivals = [
        pair for pair in readings[1:] if key(readings[0][0]) in _PERIODS or not _determines(samples, readings[0], pair)
    ]
    if readings and not rivals:
        return list(readings[0])
    advice = "Name the two with `ends=`; or pass `graph_id=` for a column of graphs, or `hyperedge=` for one of groups"
    if readings:
        advice = "Pass " + " or ".join(keyword("ends", ",".join(pair)) for pair in readings[:3])
    raise InputError(f"{heading} does not tell which columns hold the ends of an edge. {advice}. {table.first_rows()}")


def _readings(samples: Samples, named: list[Pair]) -> list[Pair]:
    """The pairs with usual names, and those that rival them; or else those whose names or values go together."""
    values = {name: set(sample.unique().tolist()) for name, sample in samples.items()}
    fitting = [name for name, sample in samples.items() if _may_be_ids(name, sample)]
    others = [name for name in fitting if name not in chain(*named)]
    first = (others[0], others[1]) if len(others) > 1 and others[:2] == fitting[:2] else None

    def shared(one: str, other: str) -> float:
        return len(values[one] & values[other]) / max(len(values[one] | values[other]), 1)

    if plain := [pair for pair in named if key(pair[0]) not in _PERIODS]:
        return [*plain, first] if first and _go_together(*first) and shared(*first) else plain
    if periods := [pair for pair in named if set(pair) <= set(fitting) or len(others) < 2]:
        are_numbers = all(_are_numbers(samples[end]) for end in periods[0])
        return [*periods, first] if first and are_numbers and (shared(*first) or _go_together(*first)) else periods
    called = [pair for pair in pairwise(fitting) if are_roles(*pair) or (_are_siblings(*pair) and shared(*pair))]
    if called:
        worded = [
            pair for pair in called[1:] if _are_numbers(samples[called[0][0]]) and not _are_numbers(samples[pair[0]])
        ]
        is_rival = first and not {*first} & {*called[0]} and shared(*first) > 0.2
        return [*([first] if first and is_rival else []), called[0], *filter(lambda pair: shared(*pair), worded)]
    if first is None or key(first[0]) == "id":
        return []
    rival = max((shared(first[1], name) for name in fitting[2:]), default=-1)
    later = [
        pair for pair in pairwise(fitting[2:]) if shared(*pair) > 0.2 and len(values[pair[0]]) > len(values[first[0]])
    ]
    is_best = rival < shared(*first) and not (rival > 0 and _counts_rows(samples[first[0]]))
    are_words = rival <= 0 and not any(_are_numbers(samples[end]) for end in first)
    is_related = _go_together(*first) and not (_counts_rows(samples[first[0]]) and rival > shared(*first))
    return [first, *later] if is_best or are_words or is_related else []


def two_kinds(source: str, target: str) -> bool | None:
    """What the names of two columns say: user and film are two kinds, and user and friend are one."""
    stems = _stem(source), _stem(target)
    if (key(source), key(target)) == ("u", "i"):
        return True
    if max(stem.count(" ") for stem in stems) > 1:  # more a title than a name
        return False
    if min(map(len, stems)) < 2 or set(stems[0].split()) & set(stems[1].split()) or named_ends([source, target]):
        return False
    if any(_ACTOR.fullmatch(one) and _THING.fullmatch(other) for one, other in (stems, stems[::-1])):
        return True
    return False if any(map(_RELATIVE.search, stems)) or _are_opposites(source, target) else None


def are_roles(source: str, target: str) -> bool:
    """Whether two words are like winner and loser, or user and film, and so no ids."""
    return bool(two_kinds(source, target)) or _are_opposites(source, target)


def _are_opposites(one: str, other: str) -> bool:
    return any(_OPPOSITES.fullmatch(f"{_stem(a)},{_stem(b)}") for a, b in ((one, other), (other, one)))


def is_called_after(column: str, end: str) -> bool:
    """As user_name is after user_id, or users.csv."""
    return bool(_stem(end)) and _stem(end) in _stem(column)


def _stem(name: str) -> str:
    return " ".join(_MARK.sub(" ", key(re.sub("(?<=[a-z])(?=[A-Z])", " ", name))).split())


def _are_siblings(one: str, other: str) -> bool:
    """Like team1 and team2, home_team and away_team, or a and b."""
    return (_stem(one) == _stem(other) and not one.isdigit()) or bool(
        set(_stem(one).split()) & set(_stem(other).split())
    )


def _go_together(one: str, other: str) -> bool:
    """Siblings; or like user and film, caller and callee, or employee and manager."""
    return _are_siblings(one, other) or bool(two_kinds(one, other) or _RELATIVE.search(_stem(other)))


def _determines(samples: Samples, pair: Pair, other: Pair) -> bool:
    """Whether the other two columns only describe the ends in this pair, as names or towns do."""
    both = pd.DataFrame([pd.concat([samples[end] for end in ends]).array for ends in (pair, other)]).T
    return len(both.drop_duplicates()) == both[0].nunique() < len(both)


def _may_be_ids(name: str, sample: pd.Series) -> bool:
    is_measured = sample.str.fullmatch(rf"{DATE.pattern}|-?\d*[.,]\d*[1-9]\d*").mean() > 0.5
    return not (is_measured or TIME.fullmatch(key(name)))


def _are_numbers(sample: pd.Series) -> bool:
    return bool(sample.str.isdigit().mean() > 0.5)


def _counts_rows(sample: pd.Series) -> bool:
    return bool(sample.is_unique and sample.str.isdigit().all())
