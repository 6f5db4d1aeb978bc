"""Hold the sound's onsets against what should make a sound, and name its silence, clipping and dropouts."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.lib.stride_tricks import sliding_window_view

from gamerec_platform.model.columns import column, flattened, largest_around, runs, sums_in
from gamerec_platform.model.findings import Code, Finding
from gamerec_platform.model.recording import AUDIO, Clock
from gamerec_platform.model.wording import counted
from gamerec_platform.steps.audit.lag.estimate import LagEstimate
from gamerec_platform.steps.audit.lag.scoring import Scores
from gamerec_platform.steps.audit.lag.signals import Timeline
from gamerec_platform.steps.audit.options import Options
from gamerec_platform.steps.audit.others.verdict import KEPT_OUT, OtherOptions, OtherVerdict, lag_faults
from gamerec_platform.steps.audit.verdicts import StreamVerdict, clock_text
from gamerec_platform.steps.stored import SOUND_TICKS_A_SECOND, in_parts

STEP_MS = 10  # The sound's lag is measured in steps of this length, whatever the picture's rate.
STEPS_A_SECOND = 1000 // STEP_MS
SOURCES = EVENTS, FLASHES, PRESSES = "game events", "flashes", "button presses"  # The surest comes first.


class Cue(NamedTuple):
    """One kind of thing that may make a sound."""

    source: str
    frames: np.ndarray  # Each happens between this frame and the next.


def cues_in(
    picture: pa.Table, rows: pa.Table, events: pa.Table | None, hand: StreamVerdict | None, options: OtherOptions
) -> Iterator[Cue]:
    """Yield each kind on the picture's clock. Presses are on it only where the input's own lag is known."""
    if events is not None:
        events = events.select(["frame", "kind"]).drop_null()
        yield from _by_name(EVENTS, events["frame"].to_numpy(), events["kind"], options)
    if hand and hand.lag_frames is not None:
        for device in ("buttons_down", "pad_buttons_down"):
            frames, names = flattened(rows[device])
            is_sound = hand.is_aligned[frames]
            # The input's lag may be the log's, which the sound shares, or the camera's own, which it does not.
            yield from _by_name(PRESSES, frames[is_sound] - int(hand.lag_frames / 2), names.filter(is_sound), options)
    rises = np.nan_to_num(np.diff(column(picture, "mean", len(picture))))
    before = np.maximum(np.roll(rises, 1), np.roll(rises, 2)).clip(0)
    yield Cue(FLASHES, np.flatnonzero(rises - before >= options.flash_levels))


def _by_name(source: str, frames: np.ndarray, names: pa.Array | pa.ChunkedArray, options: OtherOptions) -> list[Cue]:
    counts = Counter({each["values"]: each["counts"] for each in pc.value_counts(names).to_pylist()})
    return [Cue(source, frames[np.asarray(pc.equal(names, name))]) for name, _ in counts.most_common(options.most_cues)]


def audio_verdict(
    sound: pa.Table, cues: list[Cue], clock: Clock, is_away: np.ndarray, judging: Options, options: OtherOptions
) -> OtherVerdict:
    """`is_away` flags the frames in which a game may fall silent, such as those of a menu."""
    below_db = column(sound, "below_db", len(sound))
    if len(sound) < SOUND_TICKS_A_SECOND / 10:
        return OtherVerdict(AUDIO)
    if not (below_db < options.silent_db).any():
        return OtherVerdict(AUDIO, faults=[Finding("warning", Code.AUDIO_SILENT, f"The audio is silent.{KEPT_OUT}")])
    verdict = _timed(sound, cues, clock, judging, options)
    findings, gaps = list(verdict.findings), _dropouts(below_db, clock, is_away, options)
    if (clipped := np.nanmean(column(sound, "is_clipped", len(sound)))) >= options.clipped_share:
        findings.append(Finding("warning", Code.AUDIO_CLIPPED, f"The audio is clipped {clipped:.1%} of the time."))
    if len(gaps):
        lost_s = np.diff(clock.edges_s[gaps]).sum()
        message = (
            f"The audio drops out {counted(len(gaps), 'time')}, for {lost_s:.1f} s in all, first at "
            f"{clock_text(clock.edges_s[gaps[0, 0]])}. Exports mask those rows."
        )
        findings.append(Finding("warning", Code.AUDIO_DROPOUT, message, *gaps[0].tolist()))
    return replace(verdict, findings=findings, gaps=gaps.tolist())


def _dropouts(below_db: np.ndarray, clock: Clock, is_away: np.ndarray, options: OtherOptions) -> np.ndarray:
    """Return the spans of frames in which a sound that is otherwise there is absent, or all zeros."""
    is_absent, is_dead = np.isnan(below_db), below_db >= options.dead_db
    is_continuous = 1 - is_dead.mean() >= options.continuous_share
    spans = runs(is_absent | (is_dead & is_continuous))
    spans = spans[np.diff(spans)[:, 0] >= options.dropout_ms / 1000 * SOUND_TICKS_A_SECOND]
    spans = spans[(spans[:, 0] > 0) & (spans[:, 1] < len(below_db))]  # Its ends are the matter of `audio_length`.
    frames = (clock.frame_at(spans / SOUND_TICKS_A_SECOND) + np.array([0, 1])).clip(0, clock.frames)
    return frames[2 * sums_in(is_away, frames) < np.diff(frames)[:, 0]]


def _timed(sound: pa.Table, cues: list[Cue], clock: Clock, judging: Options, options: OtherOptions) -> OtherVerdict:
    """A sound may trail its cue by design, so a cue that is well on time is believed before any other."""
    odds = _log_odds(sound, clock.fps, options)
    timeline, within = Timeline(len(odds), STEPS_A_SECOND, judging), int(judging.audio_ms // STEP_MS)
    tied = []
    for cue in cues:
        frames = np.unique(cue.frames[(cue.frames >= 0) & (cue.frames < clock.frames)])
        steps = np.rint((clock.edges_s[frames] + clock.edges_s[frames + 1]) / 2 * STEPS_A_SECOND).astype(int)
        if len(steps := steps[steps < len(odds)]) < options.fewest_cues:
            continue
        estimate = LagEstimate.of(_scores(odds, steps, timeline), timeline)
        if estimate.lag is None or _has_rival(estimate, options):
            continue
        if cue.source != PRESSES or estimate.lag * STEP_MS <= options.longest_wind_up_ms:
            tied.append((estimate.lag, estimate, cue.source))
    if not tied:
        message = "The lag of the audio is not known: no game event, button press or flash is tied to its onsets."
        return OtherVerdict(AUDIO, findings=[Finding("info", Code.AUDIO_LAG, message)])
    believed = [each for each in tied if abs(each[0]) <= within / 2] or tied
    surest = min((source for *_, source in believed), key=SOURCES.index)
    lag, estimate, source = min(
        (each for each in believed if each[2] == surest),
        key=lambda each: (max(abs(each[0]), within), -each[1].strength),
    )
    name = f"Held against {source}, the audio"
    faults = lag_faults(estimate, within, Code.AUDIO_LAG, name, _lag_words)
    notes = [] if faults else [Finding("info", Code.AUDIO_LAG, f"{name} is {_lag_words(lag)}.")]
    lag_frames = round(lag / STEPS_A_SECOND * clock.fps)
    return OtherVerdict(AUDIO, lag_frames, estimate.measured_share, abs(lag) <= within, faults, notes)


def _log_odds(sound: pa.Table, fps: float, options: OtherOptions) -> np.ndarray:
    """Return, for each step, how much likelier its onset is if a cue's sound begins there than by chance."""
    sharpness, level_db = sound["onset"].fill_null(0).to_numpy() / 4, -column(sound, "below_db", len(sound))
    # A player's own sounds tend to be the nearest, so an onset may stand out by its loudness too.
    loudness = np.where(sharpness > options.onset_db, sharpness + np.fmax(level_db, np.roll(level_db, -1)), -np.inf)
    ticks, odds = SOUND_TICKS_A_SECOND // STEPS_A_SECOND, []
    for strengths in (sharpness, loudness):
        strengths = strengths[: len(strengths) // ticks * ticks].reshape(-1, ticks).max(axis=1)
        # A cue's time is known only to within its frame.
        strengths = np.maximum(strengths, largest_around(strengths, max(1, int(STEPS_A_SECOND / fps / 2))))
        as_strong = 1 - np.searchsorted(np.sort(strengths), strengths) / len(strengths)
        odds += [(as_strong <= share) / share for share in options.onset_shares]
    return np.log(1 - options.sounding_share + options.sounding_share * np.mean(odds, axis=0)).astype(np.float32)


def _scores(odds: np.ndarray, steps: np.ndarray, timeline: Timeline) -> Scores:
    around = sliding_window_view(np.pad(odds, timeline.reach), len(timeline.lags))
    likelihood = np.zeros((timeline.blocks, len(timeline.lags)), np.float32)
    for part in in_parts(len(steps), 4096):
        np.add.at(likelihood, steps[part] // timeline.block, around[steps[part]])
    return Scores(likelihood, np.isin(np.arange(timeline.blocks), steps // timeline.block))


def _has_rival(estimate: LagEstimate, options: OtherOptions) -> bool:
    """Return whether other onsets fit the cue about as well, as the beats of music fit any regular event."""
    is_timed = np.isfinite(estimate.block_lags)
    offsets = estimate.timeline.lags[np.abs(estimate.timeline.lags) * STEP_MS > options.same_sound_ms]
    columns = (estimate.likely_lags[is_timed, None] + offsets + estimate.timeline.reach).astype(np.int16)
    support = estimate.support[is_timed]
    is_searched = (columns >= 0) & (columns < support.shape[1])
    rivals = (np.take_along_axis(support, columns.clip(0, support.shape[1] - 1), axis=1) * is_searched).sum(axis=0)
    own = estimate.fit.sum()
    return bool(rivals.max() > min(options.rival_share * own, own - estimate.timeline.options.clear_nats))


def _lag_words(steps: int) -> str:
    return f"{abs(steps) * STEP_MS} ms {'late' if steps > 0 else 'early'}" if steps else "on time"
