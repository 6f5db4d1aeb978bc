import re
from types import SimpleNamespace

import pytest

from gamerec_platform.build import cores
from gamerec_platform.model import progress


def test_the_time_left_goes_by_bytes(monkeypatch):
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=iter([0, 0, 10, 70]).__next__))
    empty, small, large = (SimpleNamespace(session_id=f"s{size}", size_bytes=size) for size in (0, 1, 9))
    countdown = progress.Countdown([empty, small, large], already_done=1)
    assert countdown.finished(empty, "unreadable") == "[2/4, 00:00] s0: unreadable"
    assert countdown.finished(small, "certified") == "[3/4, 00:10, about 01:30 left] s1: certified"
    assert countdown.finished(large, "withheld") == "[4/4, 01:10] s9: withheld"


def test_sessions_that_end_together_share_one_estimate(monkeypatch):
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=iter([0, 10]).__next__))
    sessions = [SimpleNamespace(session_id=name, size_bytes=5) for name in "abcd"]
    assert progress.Countdown(sessions).finished_together([(each, "certified") for each in sessions[:2]]) == [
        "[1/4, 00:10, about 00:10 left] a: certified",
        "[2/4, 00:10, about 00:10 left] b: certified",
    ]


def test_a_log_gets_plain_lines_with_a_rate_and_the_time_left(monkeypatch, capsys):
    monkeypatch.setattr(progress, "LOG_EVERY_S", 0)
    shown = progress.Progress()
    shown.expect_frames([SimpleNamespace(present=lambda _: [SimpleNamespace(declared_frames=100)])])
    shown.expect_images()
    shown.add_images(0, 32)
    shown.add_frames(40)
    shown.add_images(8, 32)
    shown.finish()
    log = capsys.readouterr().err
    assert re.search(r"^Decoding:.* 40/100 \[.*<\d\d:\d\d, .* frames/s\]$", log, re.M)
    assert re.search(r"^Embedding:.* 8/64 \[.*<\d\d:\d\d, .* images/s\]$", log, re.M)
    assert "\x1b" not in log


@pytest.mark.parametrize(
    ("available", "sessions", "workers", "expected"),
    [(2, 9, None, (2, 1)), (2, 1, None, (1, 2)), (8, 9, 2, (2, 4)), (2, 9, 5, (5, 1)), (64, 1, None, (1, 16))],
)
def test_cores_go_to_sessions_first_and_then_to_decoders(monkeypatch, available, sessions, workers, expected):
    monkeypatch.setattr(cores, "available_cores", lambda: available)
    assert cores.Cores.shared_by(sessions, workers) == cores.Cores(*expected)
