import pytest
from mcap.writer import CompressionType

from gamerec_platform.layouts.reading import mcap_topics
from tests.layouts.stages import audited, converted
from tests.layouts.writers import EPOCH_NS, owa, put


def key(ms, edge, vk=87):
    return ms, "keyboard", {"event_type": edge, "vk": vk}


def raw(ms, dx, flags=0):
    return ms, "mouse/raw", {"last_x": dx, "last_y": -dx, "us_flags": flags}


def test_a_variable_rate_is_normal(tmp_path):
    session = audited(owa(tmp_path, [raw(81, 1), raw(82, 2), raw(113, 4), raw(115, 8)], (0, 16, 32, 82, 98)))
    assert session["duration_s"] == pytest.approx([0.016, 0.016, 0.05, 0.016, 0.016])
    assert (session["mouse_dx"], session["mouse_dy"]) == ([0, 0, 1, 2, 4], [0, 0, -1, -2, -4])
    assert (session.status, "uneven_timestamps" in session.faults) == ("unverified", False)


SCREENS = {
    "current": lambda ms, pts_ms: (ms, {"media_ref": {"uri": "desk.mkv", "pts_ns": pts_ms * 10**6}}),
    "older": lambda ms, pts_ms: (ms, {"path": "desk.mkv", "pts": pts_ms * 10**6}),
    "logged late": lambda ms, pts_ms: (ms + 300, {"pts": pts_ms * 10**6, "utc_ns": EPOCH_NS + ms * 10**6}),
}


@pytest.mark.parametrize("screen", SCREENS.values(), ids=SCREENS)
def test_times_are_interpolated_between_screen_messages(tmp_path, screen):
    screens = [screen(*pair) for pair in ((1000, 200), (1050, 250), (1950, 300), (2000, 350))]
    messages = [raw(900, 1), raw(1500, 2), raw(2010, 4), raw(2100, 8)]
    events = converted(owa(tmp_path, messages, (200, 250, 300, 350), screens)).tables["input_events"]
    assert events["t_s"].to_pylist() == pytest.approx([-0.1, 0.075, 0.16, 0.25], abs=1e-5)
    assert events["frame"].to_pylist() == [None, 1, 3, None]


def test_without_raw_mouse_messages_counts_are_null(tmp_path):
    messages = [
        (10, "mouse", {"event_type": "move", "x": 5, "y": 5}),
        (60, "mouse", {"event_type": "click", "button": "left", "pressed": True}),
        (110, "mouse", {"event_type": "scroll", "dx": 0, "dy": -1}),
        (160, "mouse", {"event_type": "click", "button": "left", "pressed": False}),
    ]
    session = converted(owa(tmp_path, messages))
    assert (session["mouse_dx"], session["scroll"]) == ([None] * 4, [0, 0, -1, 0])
    assert session["buttons"] == [[], ["LEFT"], ["LEFT"], []]


def test_an_absolute_position_is_no_movement(tmp_path):
    assert converted(owa(tmp_path, [raw(0, 30_000, flags=1), raw(1, 3)]))["mouse_dx"] == [3, 0, 0, 0]


def test_the_periodic_state_ends_a_press_whose_release_was_lost(tmp_path):
    states = [(ms, "keyboard/state", {"buttons": held}) for ms, held in ((20, []), (510, [87]), (1010, []), (1510, []))]
    session = converted(owa(tmp_path, [key(10, "press"), *states], (0, 500, 1000, 1500)))
    assert (session["keys"], session["keys_up"]) == ([["W"], ["W"], [], []], [[], [], ["W"], []])


def test_screen_messages_alone_are_no_input(tmp_path):
    assert converted(owa(tmp_path, []))["keys"] == [None] * 4


@pytest.mark.parametrize("compression", [CompressionType.ZSTD, CompressionType.NONE])
def test_a_file_that_a_crash_cut_keeps_its_whole_chunks(tmp_path, compression):
    messages = [key(10, "press"), *(raw(150 + n / 10, 1) for n in range(300))]
    log = owa(tmp_path, messages, chunk_size=500, compression=compression) / "desk.mcap"
    put(log, log.read_bytes()[: log.stat().st_size // 2])
    session = converted(tmp_path)
    assert (session["keys"], session.faults) == ([["W"]] * 4, ["log_cut"])
    assert 50 < session["mouse_dx"][3] < 300


def test_damage_before_the_end_is_no_cut(tmp_path):
    log = owa(tmp_path, [key(160, "press")], chunk_size=100, compression=CompressionType.NONE) / "desk.mcap"
    put(log, log.read_bytes().replace(b'"vk": 87', b'"vk": 88'))
    assert "is not a readable MCAP file" in converted(tmp_path).message("unreadable")


@pytest.mark.parametrize(
    ("messages", "options", "cause"),
    [
        ([(60, "keyboard", b"{oops")], {}, "desk.mcap (topic keyboard), line 3: is not one JSON object"),
        ([(60, "keyboard", b'{"vk": "\xff"}')], {}, "holds a message that cannot be read"),
        ([(60, "keyboard", {"event_type": "press"})], {}, "has no value for 'vk'; the fields there are: event_type"),
        ([], {"encoding": "cdr"}, "topic 'screen' is in cdr, not JSON"),
        ([key(0, "press")], {"screens": []}, "has no screen messages"),
    ],
)
def test_a_bad_message_names_its_fault(tmp_path, messages, options, cause):
    assert cause in converted(owa(tmp_path, messages, **options)).message("unreadable")


@pytest.mark.parametrize("content", [b"", b"\x89MCAP0\r\n", b"not an MCAP file at all"])
def test_a_file_without_messages_is_unreadable(tmp_path, content):
    put(owa(tmp_path, []) / "desk.mcap", content)
    assert converted(tmp_path).message("unreadable").startswith("desk.mcap: is not a readable MCAP file")


@pytest.mark.parametrize("limit", ["MAX_RECORD_BYTES", "MAX_INFLATED_BYTES"])
def test_inflating_has_limits(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(mcap_topics, limit, 10_000)
    owa(tmp_path, [(0, "other", bytes(20_000))])
    assert "which is the limit" in converted(tmp_path).message("unreadable")
