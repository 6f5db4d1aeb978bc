import psutil

from gamerec_platform.layouts.discovery import discover
from gamerec_platform.model.settings import Settings
from gamerec_platform.steps.scan.decoders import scan_in_child
from gamerec_platform.steps.scan.job import ScanJob
from gamerec_platform.store.storage import Storage


def decoders():
    children = (child for child in psutil.Process().children() if child.status() != psutil.STATUS_ZOMBIE)
    return {child.pid for child in children if "gamerec_platform.steps.scan.child" in child.cmdline()}


def test_a_decoder_is_used_again_after_a_short_session_and_ends_after_a_long_one(delivery, monkeypatch):
    job = ScanJob(discover([str(delivery / "deep")], Settings(), Storage()).recordings[0], Storage())
    scan_in_child(job, 300)
    waiting = decoders()
    frames = scan_in_child(job, 300).facts["frames"]
    assert decoders() == waiting != set()
    monkeypatch.setattr("gamerec_platform.steps.scan.decoders.SHORT_FRAMES", frames - 1)
    scan_in_child(job, 300)
    assert len(decoders()) == len(waiting) - 1


def test_a_decoder_that_dies_while_it_waits_fails_no_session(delivery):
    job = ScanJob(discover([str(delivery / "deep")], Settings(), Storage()).recordings[0], Storage())
    for _ in range(3):
        assert scan_in_child(job, 300).facts["frames"] == 120
        for pid in decoders():
            psutil.Process(pid).kill()
