"""Dates and times, which are the same whatever their container or time zone."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from skbayes.support.types import Array

NAIVE = ""
"""The zone of times that have none."""


def read_times(values: Iterable[Any]) -> pd.DatetimeIndex | None:
    """Put dates in one zone: their own, or UTC if they have several. None if only some have one."""
    if isinstance(values, np.ndarray) and values.dtype.kind == "M":
        return pd.DatetimeIndex(values)
    stamps = [pd.Timestamp(value) for value in values]
    zones = {_zone_name(zone) for zone in {id(s.tz): s.tz for s in stamps}.values()}
    if NAIVE in zones or not zones:
        return pd.DatetimeIndex(stamps) if len(zones) < 2 else None
    return pd.to_datetime(stamps, utc=True).tz_convert(zones.pop() if len(zones) == 1 else "UTC")


def parse_times(labels: list[str]) -> pd.DatetimeIndex | None:
    """Read text as dates, if all of it is written with the year first."""
    if not all(re.match(r"\d{4}(-\d|$|\d{4}(T|$))", label) for label in labels):
        return None
    try:
        return read_times(labels)
    except ValueError:
        return None


def zone_of(times: pd.DatetimeIndex) -> str:
    """The name of the time zone, by which pandas finds it again."""
    return _zone_name(times.tz)


def _zone_name(zone: Any) -> str:
    if zone is None:
        return NAIVE
    # These are the names that zoneinfo, pytz and dateutil keep.
    name = getattr(zone, "key", None) or getattr(zone, "zone", None)
    if name := name or str(getattr(zone, "_filename", "")).partition("zoneinfo/")[2]:
        return str(name)
    offset = zone.utcoffset(None)
    if not offset:
        return "UTC"
    minutes = round(offset.total_seconds() / 60)
    return f"{'-' if minutes < 0 else '+'}{abs(minutes) // 60:02}:{abs(minutes) % 60:02}"


def date_labels(values: Iterable[Any]) -> list[str]:
    """Write dates, times or durations as labels."""
    return [str(value).removesuffix(" 00:00:00") for value in values]


def clock_times(times: pd.DatetimeIndex, in_utc: bool = False) -> Array:
    """What the clock showed, in the times' own zone or in UTC."""
    local = times.tz_convert("UTC") if in_utc and times.tz is not None else times
    return local.tz_localize(None).to_numpy()
