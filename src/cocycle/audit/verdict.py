"""Three questions, answered in plain words from an audit's numbers."""

from collections.abc import Callable
from typing import Any

import numpy as np

LEAST_TWIST, LEAST_GAIN = 0.05, 1.0  # changes that count: in radians, and in powers of ten
SPREADS = 4  # standard deviations among the untrained networks
LARGE_LOSS = 0.1  # as a share of the score; an interval that reaches it cannot show that nothing changed

Found = dict[str, Any]


def verdict(found: Found) -> dict[str, Found]:
    """For each question, an ``answer`` (True, False, or None if it cannot be told) and its ``reason``."""
    answers = {"learned": _learned(found), "used": _used(found), "beats_shortcut": _beats_shortcut(found)}
    return {question: {"answer": answer, "reason": reason} for question, (answer, reason) in answers.items()}


def _learned(found: Found) -> tuple[bool | None, str]:
    if found["cells"] == 0:
        return None, f"There are no {found['kind']} to read it on."
    if all(layer["singular"] == layer["cells"] for layer in found["layers"]):
        return None, "The holonomy is singular round every cell, so it has no twist."
    twisted, twist = _clearest(found["layers"], "twist", LEAST_TWIST, np.asarray)
    if twisted:
        return True, f"{twist}."
    stretched, gain = _clearest(found["layers"], "median_gain", LEAST_GAIN, lambda x: np.log10(np.add(x, 1e-300)))
    twists = [[start["twist"] for start in layer["untrained"]["networks"]] for layer in found["layers"]]
    moved = abs(np.array([layer["twist"] for layer in found["layers"]]) - np.mean(twists, axis=1))
    spreads = np.std(twists, axis=1, ddof=1)
    if not stretched and ((SPREADS * spreads > np.pi / 2) | (moved > np.maximum(LEAST_TWIST, 2 * spreads))).any():
        return None, f"Untrained networks vary too widely here to tell. {twist}."
    rule = f"No layer's twist has moved by {LEAST_TWIST} radians and by more than untrained networks vary"
    return stretched, f"Only in its gain. {gain}. {rule}." if stretched else f"{rule}. {twist}."


def _clearest(layers: list[Found], name: str, least: float, scale: Callable[[Any], Any]) -> tuple[bool, str]:
    """Whether training has clearly moved a readout in any layer, and the figures of the layer where it is clearest."""
    changes = [(-1.0, "The untrained networks' holonomy is singular")]
    for number, layer in enumerate(layers, 1):
        starts = [start[name] for start in layer["untrained"]["networks"] if np.isfinite(start[name])]
        if len(starts) > 1 and np.isfinite(layer[name]):
            change, chance = abs(scale(layer[name]) - scale(starts).mean()), SPREADS * scale(starts).std(ddof=1)
            said = f"In layer {number} the {name.replace('_', ' ')} is {layer[name]:.3g}"
            said += f", against {min(starts):.3g} to {max(starts):.3g} untrained"
            changes.append((float(change / max(least, chance)), said))
    size, said = max(changes)
    return size > 1, said


def _used(found: Found) -> tuple[bool | None, str]:
    """The intervention that removes least decides."""
    scores = found["scores"]
    if "flattened" not in scores:
        return None, "There is no flattened model to compare with." if scores else "Nothing is scored."
    sign, said = _against(found, "flattened")
    reason = f"Flattening takes {found['metric']} from {said}."
    if found["cells"] == 0:
        return None, f"There are no {found['kind']}, so this says nothing of their holonomy. {reason}"
    if "nearest_flat" in scores:
        flattened, (sign, said) = sign, _against(found, "nearest_flat")
        reason += f" Removing the holonomy alone takes it from {said}"
        reason += ", so the loss is not shown to come from the holonomy." if flattened == 1 and sign != 1 else "."
    elif sign == 1:
        reason += " So the maps matter; for these, their holonomy cannot be tested apart from the rest."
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
    entry = found["scores"][name]
    if (sign := _sign(entry)) == 0 and entry["interval"][1] > LARGE_LOSS * abs(found["score"]):
        sign = None
    words = {1: "a clear loss", 0: "no clear change", -1: "a clear gain", None: "on too few items to judge"}
    return sign, f"{found['score']:.4g} to {entry['score']:.4g}: {words[sign]}"
