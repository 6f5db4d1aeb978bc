"""The sound's lag, on evidence that needs no video."""

import numpy as np
import pytest

from gamerec_platform.model.recording import Clock
from gamerec_platform.steps.audit.options import Options
from gamerec_platform.steps.audit.others.audio import EVENTS, PRESSES, Cue, audio_verdict
from gamerec_platform.steps.audit.others.verdict import OtherOptions
from gamerec_platform.steps.scan.sound import SoundLog, sound_table
from tests.recorder3d import others, sounds
from tests.recorder3d.play import play
from tests.recorder3d.spec import Spec
from tests.recorder3d.world import World

FPS, SECONDS = 30, 120
CLOCK = Clock(np.arange(FPS * SECONDS + 1) / FPS, FPS)


@pytest.fixture(scope="module")
def played():
    spec = Spec("heard", 3, "topdown", "terrain", 60, FPS, SECONDS)
    game = play(spec, World(spec.world, spec.rng("world")))
    shots = [event["frame"] for event in others.events(game) if event["kind"] == "weapon_fired"]
    return sounds.soundtrack(game), np.array(shots)


def table(sound, piece=48_000):
    samples, log = np.repeat((sound * 32768).clip(-32768, 32767).astype(np.int16)[:, None], 2, axis=1), SoundLog()
    for start in range(0, len(samples), piece):
        log.add(start, samples[start : start + piece])
    return sound_table([(0, SECONDS, log)], SECONDS)


def judged(sound, *cues, is_away=False, **options):
    away = np.broadcast_to(is_away, CLOCK.frames)
    return audio_verdict(table(sound), list(cues), CLOCK, away, Options(**options), OtherOptions())


@pytest.mark.parametrize(
    ("late_ms", "status"),
    [(0, "aligned"), (33, "aligned"), (100, "misaligned"), (-100, "misaligned"), (900, "misaligned")],
)
def test_a_constant_lag_is_measured(played, late_ms, status):
    verdict = judged(sounds.recorded(played[0], SECONDS, late_ms / 1000), Cue(EVENTS, played[1]))
    assert verdict.status == status and abs(verdict.lag_frames - late_ms * FPS / 1000) <= 1


def test_the_tolerance_is_the_users(played):
    assert judged(sounds.recorded(played[0], SECONDS, 0.1), Cue(EVENTS, played[1]), audio_ms=150).status == "aligned"


def test_a_drift_is_named_with_its_rate(played):
    (fault,) = judged(sounds.recorded(played[0], SECONDS, drift_s=0.2), Cue(EVENTS, played[1])).faults
    assert float(fault.message.split("drifts by ")[1].split()[0]) == pytest.approx(100, abs=25)


def test_a_slip_is_a_fault_though_most_is_on_time(played):
    on_time, late = (sounds.recorded(played[0], SECONDS, late_s) for late_s in (0, 0.3))
    cut = 80 * sounds.SAMPLE_RATE
    (fault,) = judged(np.append(on_time[:cut], late[cut:]), Cue(EVENTS, played[1])).faults
    assert "ms late from 1:2" in fault.message and "on time elsewhere" in fault.message


def test_cues_that_make_no_sound_tie_nothing(played):
    rng = np.random.default_rng(0)
    cues = [Cue(EVENTS, rng.integers(0, CLOCK.frames, rng.integers(5, 300))) for _ in range(20)]
    verdict = judged(sounds.recorded(played[0], SECONDS), *cues)
    assert (verdict.status, verdict.lag_frames, verdict.measured_share) == ("unmeasured", None, 0)


def test_a_regular_event_is_not_tied_to_a_beat():
    times_s = np.arange(SECONDS * sounds.SAMPLE_RATE) / sounds.SAMPLE_RATE
    drum = np.random.default_rng(0).normal(0, 0.2, len(times_s)) * (np.exp(-((times_s - 0.2) % 0.5) / 0.03) + 0.02)
    assert judged(drum, Cue(EVENTS, np.arange(0, CLOCK.frames, 2 * FPS))).lag_frames is None


def test_a_sound_that_trails_its_cue_by_design_accuses_nothing(played):
    sound, thrown = sounds.recorded(played[0], SECONDS), played[1] - FPS // 2
    assert judged(sound, Cue(EVENTS, thrown), Cue(PRESSES, played[1])).status == "aligned"
    assert judged(sound, Cue(PRESSES, thrown)).status == "unmeasured"


def test_silence_in_a_menu_is_no_dropout(played):
    sound = sounds.recorded(played[0], SECONDS)
    sound[10 * sounds.SAMPLE_RATE : 12 * sounds.SAMPLE_RATE] = 0
    assert judged(sound).gaps == [[10 * FPS, 12 * FPS + 1]]
    assert judged(sound, is_away=np.arange(CLOCK.frames) // (2 * FPS) == 5).gaps == []


def test_the_evidence_does_not_depend_on_how_the_sound_is_cut(played):
    sound = sounds.recorded(played[0], SECONDS)
    assert table(sound, 1024) == table(sound, 262_144)
