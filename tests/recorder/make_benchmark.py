"""Record one 1080p60 `engine` session of any length: python -m tests.recorder.make_benchmark FOLDER SECONDS

Five seconds are rendered (this takes about 12 GB of memory) and then looped without re-encoding.
"""

import json
import sys
from pathlib import Path

import av

from tests.recorder.capture import capture
from tests.recorder.engine_layout import QPC_HZ, engine
from tests.recorder.media import sha256, write_json, write_jsonl

FPS, FRAMES = 60, 300
STEPS = {
    "frame": FRAMES,
    "depth_frame": FRAMES,
    "camera_frame": FRAMES,
    "timestamp": FRAMES // FPS,
    "qpc": QPC_HZ * FRAMES // FPS,
}


def loop(folder: Path, times: int) -> None:
    video, depth = folder / "video/prehud.mp4", folder / "depth/depth.hevc"
    once = video.rename(folder / "once.mp4")
    with av.open(str(video), "w") as target:
        for turn in range(times):
            with av.open(str(once)) as source:
                if turn == 0:
                    stream = target.add_stream_from_template(source.streams.video[0])
                for packet in source.demux(video=0):
                    if packet.size:
                        shift = round(turn * FRAMES / FPS / packet.time_base)
                        packet.pts, packet.dts, packet.stream = packet.pts + shift, packet.dts + shift, stream
                        target.mux(packet)
    once.unlink()
    depth.write_bytes(depth.read_bytes() * times)
    for path in folder.rglob("*.jsonl"):
        rows = [json.loads(line) for line in path.read_text().splitlines()]
        write_jsonl(
            path,
            (
                row | {name: row[name] + turn * step for name, step in STEPS.items() if name in row}
                for turn in range(times)
                for row in rows
            ),
        )
    manifest = json.loads((folder / "session.json").read_text())
    manifest["alignment"]["rgb"]["frames"] *= times
    manifest["files"] = {
        name: {"size_bytes": (folder / name).stat().st_size, "sha256": sha256(folder / name)}
        for name in manifest["files"]
    }
    write_json(folder / "session.json", manifest)


if __name__ == "__main__":
    seconds = int(sys.argv[2])
    recorded = capture(f"hd-{seconds}s", "Citadel", "map15", 3, FRAMES, FPS, size="1920X1080")
    loop(engine(Path(sys.argv[1]).resolve(), recorded, crf=17), seconds * FPS // FRAMES)
