"""How large a complex may grow before it is refused."""

from cocycle.errors import TooLarge

MAX_RANK = 64  # one simplex of this rank has more faces than any memory holds
MAX_CELLS = 50_000_000
MAX_ENTRIES = 100_000_000  # nodes listed over all cells, at 8 bytes each
MAX_WORK = 2_000_000_000  # arcs that a search may visit: some seconds


def require_at_most(count: int, limit: int, option: str, finding: str, remedy: str) -> None:
    """Refuse a count past its limit. The count takes the place of ``{}`` in the finding."""
    if count > limit:
        raise TooLarge(f"{finding.format(f'{count:,}')}, and the limit is {limit:,}. {remedy}, or raise {option}.")
