"""What a selection's sheet and a delivery's report say, beside their pictures."""

import pytest

from tests.commands import copy_of_sample, files_holding, gamerec
from tests.safety.sessions import run, settings, sound

pytestmark = pytest.mark.slow


def test_a_stored_selections_sheet_has_its_rule_its_own_reasons_and_the_sessions_without_clips(tmp_path):
    sound(tmp_path / "open", "first", 1, frames=300)
    sound(tmp_path / "open", "quokka", 2, frames=300)
    sound(tmp_path / "closed", "barred", 3, frames=150)
    home = settings(tmp_path / "home/gamerec.toml", '[deliveries.closed]\npath = "../closed"\ntrainable = false').parent
    run(home, tmp_path / "open", tmp_path / "closed")
    gamerec("select", "some", "--where", "session_id < 'g'", "--home", home, status=0)
    run(home, sound(tmp_path / "later", "later", 4, frames=150))
    gamerec("select", "some", "--sheet", tmp_path / "sheet.html", "--home", home, status=0)
    page = (tmp_path / "sheet.html").read_text("utf-8")
    assert "--where session_id &lt; &#39;g&#39;" in page and "without clips: 1 session, 5.0 s" in page
    assert "not wanted by --where: 1 clip" in page and "quokka@0" in page and "later" not in page
    gamerec("remove", "quokka", "--home", home, status=0)
    assert files_holding(home, "quokka") == []


def test_a_report_has_the_findings_and_allows_no_altered_file(tmp_path):
    video = copy_of_sample("citadel-1", tmp_path) / "video/prehud.mp4"
    data = bytearray(video.read_bytes())
    data[len(data) // 2 : len(data) // 2 + 64] = b"\xff" * 64
    video.write_bytes(data)
    gamerec("audit", tmp_path / "citadel-1", "--report", tmp_path / "report.html", status=1)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "<code>hash_mismatch</code>" in page and "Nothing is missing" in page
    assert "a file is not as it was declared" in page and "short enough" not in page
    assert "Charts give the lag" in page


def test_a_report_on_a_plain_video_asks_for_streams_and_explains_no_chart(tmp_path):
    video = copy_of_sample("citadel-1", tmp_path) / "video"
    gamerec("audit", video, "--layout", "video", "--report", tmp_path / "report.html", status=0)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "Send depth, pose or input" in page and "Charts give the lag" not in page
