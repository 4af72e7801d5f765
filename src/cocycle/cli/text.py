"""Plain values as text for a terminal."""

from typing import Any

from cocycle.layout import table


def summary(found: dict[str, Any]) -> str:
    from cocycle.data.summary.inspection import summary_rows

    return "\n".join([found["name"], table([("", *row) for row in summary_rows(found)]), *found["notes"]])


def model(entry: dict[str, Any]) -> str:
    defaults = [("", name, "auto" if value is None else str(value).lower()) for name, value in entry["options"].items()]
    reach = "the whole complex; it is never sampled" if entry["hops"] is None else f"{entry['hops']} hops"
    return (
        f"{entry['name']} ({entry['domain']}): {entry['paper']}\n{entry['summary']}\n\n{entry['equations']}\n\n"
        f"Symmetry: {entry['symmetry']}.\n"
        f"Reach: {reach}.\n"
        f"Options, for --set (train suits the two dropouts to the data):\n{table(defaults)}"
    )
