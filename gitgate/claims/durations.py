"""Lengths of time as people write them, and limits on age by action."""

import re
from typing import Literal

Action = Literal["commit", "push", "merge"]
ACTIONS: tuple[Action, ...] = ("commit", "push", "merge")
Duration = float | str
Ages = Duration | dict[Action, Duration] | None

_UNITS = {"w": 604_800, "d": 86_400, "h": 3600, "m": 60, "s": 1}


def seconds(duration: Duration) -> float:
    text = duration if isinstance(duration, str) else f"{duration:f}"
    match = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?) ?([wdhms]?)", text.strip())
    if not match or (length := float(match[1]) * _UNITS.get(match[2], 1)) > 1e10:
        raise ValueError(f"{duration!r} is no length of time, such as 90s, 30m, 12h, 7d or 2w")
    return length


def spoken(length: float) -> str:
    unit = next((u for u, size in _UNITS.items() if length and length % size == 0), "s")
    return f"{length / _UNITS[unit]:g}{unit}"


def age_limit(ages: Ages, action: str) -> float | None:
    """What is too old for an action is too old for those that follow it."""
    if not isinstance(ages, dict):
        return None if ages is None else seconds(ages)
    earlier = ACTIONS[: list[str](ACTIONS).index(action) + 1]
    return min((seconds(ages[one]) for one in earlier if one in ages), default=None)
