"""Record the reference corpus: python -m tests.recorder.make_corpus FOLDER

Needs vizdoom, av, numpy, scipy, pyarrow and zstandard.
"""

import json
import sys
from pathlib import Path

import numpy as np

from tests.recorder.capture import capture
from tests.recorder.engine_layout import engine
from tests.recorder.media import sha256, write_json, write_jsonl
from tests.recorder.screen_layouts import clip, csv, obs, segments
from tests.recorder.truth import Truth

ALL = "input taps pose metres"
ON_TIME = {"depth": 0, "pose": 0, "input": 0}


def sound(root: Path, truth: Truth) -> None:
    """Sessions with nothing wrong, each with one of its layout's ordinary quirks."""

    def add(name, title, level, seed, why, fps=30, metric=True, **options):
        c = capture(name, title, level, seed, fps=fps)
        engine(root / "engine", c, **options)
        truth.expect(
            c, "engine", "certified", why, streams=ALL + " depth" * metric, lags=ON_TIME, depth_is_metric=metric
        )

    add("techbase-1", "Techbase", "map01", 1, "every optional file is present", everything=True)
    add("techbase-2", "Techbase", "map01", 2, "plain")
    add(
        "techbase-3",
        "Techbase",
        "map01",
        3,
        "declares another near plane than its siblings",
        metric=False,
        declared_near_cm=10,
    )
    add("remix-1", "Techbase Remix", "map01", 4, "a second title on the same map")
    add("citadel-1", "Citadel", "map15", 5, "60 fps", fps=60)

    c = capture("inferno-1", "Inferno", "e3m1", 6)
    c.depth_m = c.depth_m[:-1]
    log = engine(root / "engine", c, transform=3) / "telemetry/input.jsonl"
    log.write_text(log.read_text().replace("[redacted]", "[x]"))
    truth.expect(
        c,
        "engine",
        "certified",
        "transform 3; depth one frame short; a sidecar shrunk by redaction",
        streams=ALL,
        lags=ON_TIME,
        depth_is_metric=False,
    )

    c = capture("crypt-1", "Crypt", "map21", 7)
    engine(root / "engine", c, inputs=False)
    truth.expect(
        c,
        "engine",
        "certified|unverified",
        "no input stream; flat walls give depth few edges",
        streams="pose metres",
        lags={"depth": 0, "pose": 0},
        has_input=False,
    )

    c = capture("crypt-idle", "Crypt", "map21", 8, idle=True)
    engine(root / "engine", c)
    truth.expect(c, "engine", "unverified", "nothing moves", streams=ALL)

    for name, seed, axes in (("outpost-rfu", 9, "RFU"), ("outpost-rub", 10, "RUB"), ("outpost-blind", 11, None)):
        c = capture(name, "Outpost", "e1m1", seed)
        csv(root / "csv", c, axes=axes)
        truth.expect(
            c,
            "csv",
            "certified",
            f"world axes {axes}" if axes else "pose columns are empty",
            streams="input pose" if axes else "input",
            has_pose=bool(axes),
            lags={"input": 0} | ({"pose": 0} if axes else {}),
        )

    c = capture("foundry-clip", "Foundry", "e2m2", 12)
    clip(root / "clip", c)
    truth.expect(c, "clip", "certified", "taps inside one frame", streams="input taps", lags={"input": 0})

    c = capture("foundry-obs", "Foundry", "e2m2", 13)
    c.buttons[100:110] = [{"LEFT"}] * 10
    obs(root / "obs", c)
    truth.expect(c, "obs", "certified", "a declared latency of two frames", streams="input taps", lags={"input": 0})

    first = capture("keep-a.r0000", "Keep", "map07", 14, frames=700, counts_per_step=5)
    second = capture("keep-b.r0000", "Keep", "map07", 15, frames=900, fps=60)
    segments(root, "segments", [(first, 1, False), (second, 2, True)])
    truth.expect(
        first,
        "segments",
        "certified",
        "frames table lacks Ctrl and clamps the mouse",
        streams="input taps",
        lags={"input": 0},
        trainable=True,
        has_audio=False,
    )
    truth.expect(
        second,
        "segments",
        "certified",
        "60 fps, audio, marked non_trainable",
        streams="input taps",
        lags={"input": 0},
        trainable=False,
        has_audio=True,
    )


def faulty(root: Path, truth: Truth) -> None:
    """Sessions with one planted fault each."""
    k = np.arange(600)
    for seed, (name, level, status, why, lags, planted) in enumerate(
        [
            ("depth-late-1", "e4m2", "certified", "on the limit", {"depth": 1}, {"depth_lag": 1}),
            ("depth-late-2", "e4m2", "withheld", "just past the limit", {"depth": 2}, {"depth_lag": 2}),
            ("depth-early-9", "map15", "withheld", "depth runs ahead", {"depth": -9}, {"depth_lag": -9}),
            ("depth-drifts", "e1m1", "withheld", "lag grows from 0 to 5", {}, {"depth_lag": k // 100}),
            ("depth-slips", "e2m2", "withheld", "lag 4 in the last 6 s only", {}, {"depth_lag": 4 * (k >= 420)}),
            ("pose-late-4", "map07", "withheld", "pose is late", {"depth": 0, "pose": 4}, {"pose_lag": 4}),
        ],
        start=20,
    ):
        c = capture(name, "Proving Ground", level, seed, **planted)
        engine(root, c)
        truth.expect(c, "engine", status, why, lags=lags)

    c = capture("depth-foreign", "Proving Ground", "map01", 30)
    c.depth_m = capture("", "", "map15", 31).depth_m
    engine(root, c)
    truth.expect(c, "engine", "withheld|unverified", "depth belongs to another session")

    for name, seed, lag, status in (
        ("input-early-3", 32, -3, "certified"),
        ("input-early-32", 33, -32, "withheld"),
        ("input-late-5", 34, 5, "withheld"),
    ):
        c = capture(name, "Proving Ground", "e1m1", seed, input_lag=lag)
        clip(root, c)
        truth.expect(c, "clip", status, f"input lag of {lag / 30 * 1000:.0f} ms", lags={"input": lag})

    c = capture("rows-missing", "Proving Ground", "map21", 35)
    log = clip(root, c) / "clip.jsonl"
    log.write_text("".join(log.read_text().splitlines(keepends=True)[:560]))
    truth.expect(c, "clip", "withheld", "600 frames, 560 rows")

    c = capture("video-cut", "Proving Ground", "map21", 36)
    video = obs(root, c) / "recording.mp4"
    video.write_bytes(video.read_bytes()[:100_000])
    truth.expect(c, "obs", "unreadable", "the video's index, at its tail, is gone")

    gone = capture("tail-gone.r0000", "Proving Ground", "map07", 37)
    flipped = capture("bit-flipped.r0000", "Proving Ground", "map07", 38)
    folder = segments(root, "segments", [(gone, 1, False), (flipped, 2, False)])
    (folder / "videos/tail-gone/r0000/00001.mp4").unlink()
    video = folder / "videos/bit-flipped/r0000/00000.mp4"
    data = bytearray(video.read_bytes())
    data[len(data) // 2] ^= 1
    video.write_bytes(data)
    truth.expect(gone, "segments", "withheld", "a declared segment is absent")
    truth.expect(flipped, "segments", "withheld", "a video does not match its SHA-256")


def untidy(root: Path, truth: Truth) -> None:
    """Sound sessions, saved the way real tools and people save them."""
    c = capture("saved-by-excel", "Außenposten 前哨", "e1m1", 40, frames=450)
    table = csv(root, c) / "frames.csv"
    header, *rows = table.read_text().splitlines()
    lines = [header.upper().replace(",", ";"), *(row.replace(",", ";").replace(".", ",") for row in rows), "", ""]
    table.write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    truth.expect(
        c,
        "csv",
        "certified",
        "BOM, CRLF, semicolons, decimal commas, capitals, blank rows",
        streams="input pose",
        lags={"input": 0, "pose": 0},
    )

    c = capture("odd-width", "Citadel", "map15", 41, frames=450)
    c.rgb, c.depth_m = np.ascontiguousarray(c.rgb[:, 1:179, 5:315]), c.depth_m[:, 1:179, 5:315]
    engine(root, c, tag_full_range=False)
    truth.expect(
        c,
        "engine",
        "certified",
        "310x178, so planes are padded; depth has no range tag",
        streams=ALL + " depth",
        lags=ON_TIME,
        depth_is_metric=True,
    )

    c = capture("alt-tab", "Crypt", "map21", 47, frames=450)
    c.keys[175:200] = [held - {"LCTRL"} for held in c.keys[175:200]]
    log = engine(root, c) / "telemetry/input.jsonl"
    rows = [json.loads(line) for line in log.read_text().splitlines()]
    for row in rows:  # the release of Ctrl is lost, and focus goes away and comes back instead
        if (row["frame"], row["type"], row.get("key")) == (175, "key_up", "LeftControl"):
            del row["key"], row["modifiers"]
            row |= {"type": "window_focus", "focused": False, "title": "[redacted]"}
            rows.insert(rows.index(row) + 1, row | {"focused": True, "qpc": row["qpc"] + 1})
    assert not c.keys[174] - {"LCTRL"} and not c.buttons[174], "choose a seed where only Ctrl is held"
    write_jsonl(log, rows)
    restate(log)
    truth.expect(c, "engine", "certified", "a key's release is lost with the focus", streams=ALL, lags=ON_TIME)


def restate(edited: Path) -> None:
    """Bring an engine session's manifest up to date with an edited file."""
    path = edited.parents[1] / "session.json"
    manifest = json.loads(path.read_text())
    name = edited.relative_to(path.parent).as_posix()
    manifest["files"][name] = {"size_bytes": edited.stat().st_size, "sha256": sha256(edited)}
    write_json(path, manifest)


if __name__ == "__main__":
    out, answers = Path(sys.argv[1]).resolve(), Truth()
    for record in (sound, faulty, untidy):
        answers.group = record.__name__
        record(out / "recordings" / answers.group, answers)
    answers.write(out / "truth")
