"""What a file in the Hypergraph Interchange Format may hold (Coll et al., 2025)."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from cocycle.errors import InputError


class Rule(NamedTuple):
    expected: str
    holds: Callable[[Any], bool]
    required: bool = False


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def is_id(value: Any) -> bool:
    return isinstance(value, str) or (is_number(value) and value % 1 == 0)


def _one_of(*choices: str) -> Rule:
    return Rule(f"one of {', '.join(choices)}", lambda value: value in choices)


_ID = Rule("a string or an integer", is_id, required=True)
_OBJECT = Rule("an object", lambda value: isinstance(value, dict))
_LIST = Rule("a list", lambda value: isinstance(value, list))
_DATA = {"weight": Rule("a number", is_number), "attrs": _OBJECT}
_RECORDS = {
    "incidences": {"edge": _ID, "node": _ID, "direction": _one_of("head", "tail"), **_DATA},
    "nodes": {"node": _ID, **_DATA},
    "edges": {"edge": _ID, **_DATA},
}
_DOCUMENT = {
    "network-type": _one_of("undirected", "directed", "asc"),
    "metadata": _OBJECT,
    "incidences": _LIST._replace(required=True),
    "nodes": _LIST,
    "edges": _LIST,
}


def require_hif(document: Any, path: Path) -> None:
    _check(document, _DOCUMENT, f"{path} is not valid HIF: the top level")
    for part, rules in _RECORDS.items():
        for number, record in enumerate(document.get(part, ())):
            _check(record, rules, f"{path} is not valid HIF: {part}[{number}]")


def _check(record: Any, rules: Mapping[str, Rule], where: str) -> None:
    if not isinstance(record, dict):
        raise InputError(f"{where} is {json.dumps(record)[:60]}, but must be an object.")
    for name, value in record.items():
        if name not in rules:
            home = "attrs" if "attrs" in rules else "metadata"
            raise InputError(f"{where} has the field {name!r}; expected only {', '.join(rules)}. Move it into {home}.")
        if not rules[name].holds(value):
            raise InputError(f"{where} has the {name} {json.dumps(value)[:60]}, which must be {rules[name].expected}.")
    for name, rule in rules.items():
        if rule.required and name not in record:
            raise InputError(f"{where} has no field {name!r}. Add it, as {rule.expected}.")
