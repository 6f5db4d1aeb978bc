"""Lags and stretches as a supplier would say them."""


def lag_text(lag: int, fps: float) -> str:
    if lag == 0:
        return "on time"
    frames = "1 frame" if abs(lag) == 1 else f"{abs(lag)} frames"
    return f"{frames} ({abs(lag) / fps * 1000:.0f} ms) {'late' if lag > 0 else 'early'}"


def span_text(start: int, end: int, fps: float) -> str:
    return f"from {clock_text(start / fps)} to {clock_text(end / fps)} (frames {start} to {end - 1})"


def clock_text(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    return f"{minutes}:{tenths / 10:04.1f}"
