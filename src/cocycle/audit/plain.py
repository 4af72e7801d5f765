"""Results as strict JSON, which has no NaN."""

import math
from typing import Any


def plain(value: Any, digits: int | None = None) -> Any:
    """With None for each number that is not finite, and the others rounded to some significant digits."""
    if isinstance(value, dict):
        return {key: plain(each, digits) for key, each in value.items()}
    if isinstance(value, list):
        return [plain(each, digits) for each in value]
    if isinstance(value, float):
        return None if not math.isfinite(value) else float(f"{value:.{digits}g}") if digits else float(value)
    return value
