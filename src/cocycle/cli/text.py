"""Plain values as text for a terminal."""

from typing import Any

from cocycle.layout import table

SHOWN = 8


def summary(found: dict[str, Any]) -> str:
    rows = [
        ("domain", found["domain"] + (", with edge weights" if found["weighted"] else "")),
        ("complexes", f"{found['complexes']:,}"),
        ("cells by rank", " / ".join(f"{count:,}" for count in found["cells"])),
    ]
    if found["betti"] is not None:
        rows.append(("Betti numbers", " / ".join(f"{count:,}" for count in found["betti"])))
    for rank, kinds in found["columns"].items():
        rows += [(f"{kind}, rank {rank}", _few(list(map(repr, names)))) for kind, names in kinds.items() if names]
    if found["flows"]:
        rows.append(("flows, rank 1", _few(list(map(repr, found["flows"])))))
    if target := found["target"]:
        kind = "a flow " if target["oriented"] else ""
        rows.append(("target", f"{target['name']!r}, {kind}per {target['level']}; {target['labelled']:,} labelled"))
        if target["values"]:
            rows.append(("its values", _few([f"{value!r} × {count:,}" for value, count in target["values"].items()])))
    if found["splits"]:
        rows.append(("stored splits", str(found["splits"])))
    if found["dropped"]:
        rows.append(("dropped", ", ".join(f"{count:,} {what}" for what, count in found["dropped"].items())))
    return "\n".join([found["name"], table([("", *row) for row in rows]), *found["notes"]])


def model(entry: dict[str, Any]) -> str:
    defaults = [("", name, "auto" if value is None else str(value).lower()) for name, value in entry["options"].items()]
    reach = "the whole complex; it is never sampled" if entry["hops"] is None else f"{entry['hops']} hops"
    return (
        f"{entry['name']} ({entry['domain']}): {entry['paper']}\n{entry['summary']}\n\n{entry['equations']}\n\n"
        f"Symmetry: {entry['symmetry']}.\n"
        f"Reach: {reach}.\n"
        f"Options, for --set (train suits the two dropouts to the data):\n{table(defaults)}"
    )


def _few(items: list[str]) -> str:
    return ", ".join(items[:SHOWN]) + (f", ... ({len(items):,} in all)" if len(items) > SHOWN else "")
