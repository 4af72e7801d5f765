"""Three questions, answered in plain words from an audit's numbers."""

from typing import Any

import numpy as np

LEAST_CHANGE = 0.05  # radians of mean twist
SPREADS = 4  # of the untrained networks' mean twists

Found = dict[str, Any]


def verdict(found: Found) -> dict[str, Found]:
    """For each question, an ``answer`` (True, False, or None if it cannot be told) and its ``reason``."""
    answers = {"learned": _learned(found), "used": _used(found), "beats_shortcut": _beats_shortcut(found)}
    return {question: {"answer": answer, "reason": reason} for question, (answer, reason) in answers.items()}


def _learned(found: Found) -> tuple[bool | None, str]:
    if found["cells"] == 0:
        return None, f"There are no {found['kind']} to read it on."
    changes = []
    for number, layer in enumerate(found["layers"], 1):
        starts = [twist for twist in layer["untrained"]["twists"] if np.isfinite(twist)]
        if len(starts) > 1 and np.isfinite(layer["twist"]):
            change, chance = abs(layer["twist"] - np.mean(starts)), SPREADS * float(np.std(starts, ddof=1))
            said = f"the mean twist is {layer['twist']:.3f}, against {min(starts):.3f} to {max(starts):.3f} untrained"
            changes.append((change / max(LEAST_CHANGE, chance), change, number, said))
    if not changes:
        return None, "The holonomy is singular, so it has no twist."
    size, change, number, said = max(changes)
    if size > 1:
        return True, f"In layer {number} {said}."
    why = f"under {LEAST_CHANGE} radians" if change <= LEAST_CHANGE else "no more than chance might"
    return False, f"Training moved it most clearly in layer {number}, and by {why}: {said}."


def _used(found: Found) -> tuple[bool | None, str]:
    if "flattened" not in found["scores"]:
        return None, "The model cannot be run flattened." if found["scores"] else "Nothing is scored."
    sign, said = _against(found, "flattened")
    reason = f"Flattening takes {found['metric']} from {said}."
    if "nearest_flat" in found["scores"]:
        alone, said = _against(found, "nearest_flat")
        reason += f" Removing the holonomy alone takes it from {said}"
        reason += ", so the loss is not shown to come from the holonomy." if sign == 1 and alone != 1 else "."
        sign = 1 if alone == 1 else sign
    return None if sign is None else sign == 1, reason


def _beats_shortcut(found: Found) -> tuple[bool | None, str]:
    if not found["scores"]:
        return None, "Nothing is scored."
    signs = [_sign(found["scores"][name]) for name in ("ridge", "constant")]
    words = {
        1: "better than",
        0: "not clearly different from",
        -1: "worse than",
        None: "on too few items to compare with",
    }
    ridge, constant = (found["baselines"][name] for name in ("ridge", "constant"))
    return None if None in signs else signs == [1, 1], (
        f"Its {found['metric']} of {found['score']:.4g} is {words[signs[0]]} the degree ridge's {ridge:.4g}, "
        f"and {words[signs[1]]} the constant's {constant:.4g}."
    )


def _sign(entry: Found) -> int | None:
    """Whether the model is clearly ahead (1), clearly behind (−1), or neither."""
    if entry["interval"] is None:
        return None
    low, high = entry["interval"]
    rounding = 1e-5 * abs(entry["score"])
    return int(low > rounding) - int(high < -rounding)


def _against(found: Found, name: str) -> tuple[int | None, str]:
    sign = _sign(found["scores"][name])
    words = {1: "a clear loss", 0: "no clear change", -1: "a clear gain", None: "on too few items to judge"}
    return sign, f"{found['score']:.4g} to {found['scores'][name]['score']:.4g}: {words[sign]}"
