"""Dates and times, as seconds since 1970. Those with no time zone count as UTC."""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

KINDS = ISO, DAY_FIRST, MONTH_FIRST, CLOCK = "date", "day-first date", "month-first date", "time of day"

_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AaPp][Mm])?"
_NUMERIC = r"(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d)"
_DAY = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d|\d\d\.\d\d\.\d\d"
    rf"|(?:\w{{3,9}},? )?(?:\d\d?[- ]{_MONTH}[- ]|{_MONTH} \d\d?,? )(?:\d{{4}}|\d\d)"
)
DATE = re.compile(rf"(?:{_DAY})(?:,?[T ]\d.*)?|(?:19|20)\d\d-(?:0\d|1[012])|{_CLOCK}")


class Dates(NamedTuple):
    """NaN stands for what is no date. ``kind`` is None where nothing says whether the day or the month is first."""

    seconds: NDArray[np.float64]
    kind: str | None


def seconds(times: Any) -> NDArray[np.float64]:
    naive = pd.DatetimeIndex(pd.to_datetime(times, utc=True)).tz_localize(None).as_unit("us")
    return (naive.to_numpy() - np.datetime64(0, "us")) / np.timedelta64(1, "s")


def read_dates(text: pd.Series, day_first: bool | None) -> Dates:
    rows, distinct = pd.factorize(text)
    written, kind = distinct.to_series().where(distinct.str.fullmatch(DATE.pattern), ""), ISO
    if (numeric := written.str.match(_NUMERIC)).any():
        first, second = (written[numeric].str.replace(f"^{_NUMERIC}.*", rf"\{i}", regex=True) for i in (1, 2))
        shown = first.astype(int).max() > 12, second.astype(int).max() > 12
        if day_first is None and not any(shown) and not written.str.match(r"\d+\.").any() and not first.equals(second):
            return Dates(np.full(len(text), np.nan), None)
        kind = DAY_FIRST if (shown[0] or not shown[1] if day_first is None else day_first) else MONTH_FIRST
        written = written.str.replace(f"^{_NUMERIC},?", r"\3-\2-\1" if kind == DAY_FIRST else r"\3-\1-\2", regex=True)
    for years, century in ((r"[0-3]\d", 20), (r"\d\d", 19)):
        written = written.str.replace(rf"^({years}-\d\d?-)", rf"{century}\1", regex=True)
        written = written.str.replace(rf"({_MONTH}[- ])({years})$", rf"\1 {century}\2", regex=True).str.replace(
            "- ", "-"
        )
    written = written.str.replace(r"(\d|[AP]M) [A-Z]{3,4}$", r"\1", regex=True)  # names of zones are not unique
    is_clock = written.str.fullmatch(_CLOCK).to_numpy()
    found = seconds(pd.to_datetime(written.mask(is_clock, ""), format="mixed", utc=True, errors="coerce"))
    found[is_clock] = list(map(_clock_seconds, written[is_clock]))
    return Dates(found[rows], CLOCK if is_clock[~np.isnan(found)].all() else kind)


def _clock_seconds(text: str) -> float:
    """A duration may have more than 23 hours."""
    hours, minutes, rest, *_ = *map(float, re.findall(r"[\d.]+", text)), 0
    if text[-1] in "Mm":
        hours = hours % 12 + 12 * (text[-2] in "Pp")
    return 3600 * hours + 60 * minutes + rest
