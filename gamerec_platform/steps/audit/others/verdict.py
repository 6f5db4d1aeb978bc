"""The verdict on one of the other streams, and the numbers that it rests on."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from gamerec_platform.model.findings import TO_MEND, Code, Finding
from gamerec_platform.steps.audit.lag.estimate import LagEstimate, Stretch
from gamerec_platform.steps.audit.verdicts import ALIGNED, MISALIGNED, UNMEASURED, clock_text

KEPT_OUT = " Exports leave this stream out."


@dataclass(frozen=True)
class OtherOptions:
    """The user's tolerances are among the audit's own options. The other pictures have the depth's."""

    # Other pictures
    unmatched_s: float = 3.0  # A picture that matches at no lag through so much clear motion is another recording's.
    related_sigmas: float = 4.0  # It is not, if its edges' scores stand out by so many standard deviations in all.

    # The axes of the normals
    flat_within: float = 0.02  # A patch of depth is a plane if it lies off it by less than this share of its distance.
    same_within_deg: float = 30  # Two normals agree if they differ by less than this.
    most_frames: int = 200  # More frames than these add nothing.
    min_patches: int = 500  # No reading is tried on fewer flat patches.
    explained_share: float = 0.6  # A reading explains the normals if so many of the patches agree.
    telling_share: float = 0.01  # It refutes another reading if it alone explains this share of them.
    refuting_ratio: float = 5  # That must also be so many times as many as the other reading alone explains.

    # The sound's lag
    most_cues: int = 16  # So many of the commonest kinds of event, and as many buttons, are tried against the sound.
    fewest_cues: int = 4  # A kind that occurs less often cannot beat chance.
    sounding_share: float = 0.8  # A cue that is tied to a sound has it in this share of the times that it occurs.
    onset_shares: tuple[float, ...] = (0.02, 0.05, 0.15)  # That sound is among one of these shares of the strongest.
    onset_db: float = 1.0  # A sound that rises by less is no onset, however loud it is.
    same_sound_ms: float = 60  # Lags that are further apart than this belong to different onsets.
    rival_share: float = 0.9  # A lag counts only if no other onset gets this share of its support, as in a beat.
    longest_wind_up_ms: float = 250  # A sound that follows a press by more than this may be its later effect.
    flash_levels: float = 4  # The picture flashes if it brightens by so many grey levels more than in the steps before.

    # The sound itself
    silent_db: int = 60  # A tick is silent if its peak is so far below full scale.
    dead_db: int = 80  # Only a gap that a recorder has filled with zeros is this quiet.
    dropout_ms: float = 20  # A shorter gap may be the seam between two files.
    continuous_share: float = 0.8  # Zeros are a dropout only in a sound that is otherwise there so much of the time.
    clipped_share: float = 0.002  # The sound is clipped if this share of its ticks is.


@dataclass(frozen=True)
class OtherVerdict:
    stream: str
    lag_frames: int | None = None
    measured_share: float = 0.0
    is_on_time: bool = False
    faults: list[Finding] = field(default_factory=list)  # Any of these keeps the stream out of exports.
    findings: list[Finding] = field(default_factory=list)
    gaps: list[list[int]] = field(default_factory=list)  # The stream has no data in these spans of frames.
    axes: str | None = None  # Those of the normals in words, where they are confirmed.

    @property
    def status(self) -> str:
        if self.faults:
            return MISALIGNED
        return ALIGNED if self.is_on_time else UNMEASURED


def lag_faults(estimate: LagEstimate, within: int, code: Code, name: str, words: Callable[[int], str]) -> list[Finding]:
    """Return a finding if some stretch is proved to be further off than `within`. `words` puts a lag in words."""
    timeline, stretches = estimate.timeline, estimate.stretches
    if not estimate.drifts:  # A lag that lies between two steps is measured as either.
        stretches = [_as_usual(each, estimate.lag or 0) for each in stretches]
    tolerated, off = np.abs(timeline.lags) <= within, [each for each in stretches if abs(each.lag) > within]
    # In slow motion, neighbouring frames look so alike that a few blocks can agree on the wrong one.
    if not off or sum(estimate.showing[each.start : each.end].sum() for each in off) < timeline.options.min_blocks:
        return []
    against = sum(estimate.support[each.start : each.end, tolerated].sum(axis=0).max() for each in off)
    if sum(each.support for each in off) - against < timeline.proving_nats:
        return []
    first, last = stretches[0], stretches[-1]
    worst = max(off, key=lambda each: each.support)
    if estimate.drifts:
        first_s, last_s = ((each.start + each.end) / 2 * timeline.block_s for each in (first, last))
        rate = (last.lag - first.lag) / timeline.fps / (last_s - first_s) * 60_000
        message = (
            f"{name} drifts by {rate:+.0f} ms a minute: it is {words(first.lag)} at {clock_text(first_s)}, "
            f"and {words(last.lag)} at {clock_text(last_s)}.{KEPT_OUT}"
        )
    elif len(off) < len(stretches):
        start, end = (clock_text(block * timeline.block_s) for block in (worst.start, worst.end))
        message = f"{name} is {words(worst.lag)} from {start} to {end}, and on time elsewhere.{KEPT_OUT}"
    else:
        way = "earlier" if worst.lag > 0 else "later"
        message = f"{name} is {words(worst.lag)}.{KEPT_OUT}{TO_MEND}move it that much {way}."
    return [Finding("warning", code, message)]


def _as_usual(stretch: Stretch, usual: int) -> Stretch:
    return replace(stretch, lag=usual) if abs(stretch.lag - usual) == 1 else stretch
