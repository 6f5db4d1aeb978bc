"""Numbers, lengths and lists as people read them."""

from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any

NULL = "–"


def _or_dash(write: Callable[..., str]) -> Callable[..., str]:
    @wraps(write)
    def written(value: Any, *args: Any) -> str:
        return NULL if value is None else write(value, *args)

    return written


@_or_dash
def number(value: float, decimals: int = 0) -> str:
    return f"{value:z,.{decimals}f}"


@_or_dash
def percent(share: float) -> str:
    """Never rounds some to none, or most to all."""
    if 0 < share < 0.001:
        return "under 0.1%"
    if 0.999 < share < 1 - 1e-9:
        return "over 99.9%"
    return f"{share:.1%}".replace(".0%", "%")


def time_unit(hours: float) -> tuple[str, str, float]:
    """The unit that suits this many hours: its name, its symbol, and how many of it make an hour."""
    if hours >= 1 or hours == 0:
        return "hours", "h", 1
    return ("minutes", "min", 60) if hours >= 1 / 6 else ("seconds", "s", 3600)


@_or_dash
def duration(hours: float, beside: float = 0) -> str:
    """In the unit of the larger figure that it stands `beside`, unless too few digits would be left."""
    _, symbol, per_hour = time_unit(beside or hours)
    if 0 < hours * per_hour < (0.01 if symbol == "h" else 0.1):
        _, symbol, per_hour = time_unit(hours)
    return f"{hours * per_hour:,.{0 if not hours else 2 if symbol == 'h' else 1}f} {symbol}"


@_or_dash
def size(size_bytes: float) -> str:
    power = min(max(len(str(int(size_bytes))) - 1, 0) // 3, 5)
    return f"{size_bytes / 1000**power:.{1 if power else 0}f} {('B', 'kB', 'MB', 'GB', 'TB', 'PB')[power]}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Iterable[object], most: int = 30) -> str:
    words = [f"{name:g}" if isinstance(name, float) else str(name) for name in names]
    if len(words) > most:
        return f"{', '.join(words[:most])} and {len(words) - most:,} more"
    return ", ".join(words) or NULL
