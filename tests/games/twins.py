"""python -m tests.games.twins CORPUS OUT ID.KIND...: derive twins of the sound sessions.

A kind is a fault, `bare` (video and input alone), or both, as in `bare+input-late5`.
Media are hard-linked where they can be.
"""

import os
import shutil
import sys
from pathlib import Path

import av
import numpy as np

from tests.games import layout
from tests.games.verify import luma

CAMERA, INPUT, CONTRACT, DEPTH = (
    "telemetry/camera.jsonl",
    "telemetry/input.jsonl",
    "depth/decode_contract.json",
    "depth/depth.hevc",
)


def link(source, target) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copy(source, target)


def plant(folder: Path, sound: Path, kind: str, fps: int, frames: int) -> None:
    k = np.arange(frames)

    def middle(seconds: int) -> np.ndarray:
        return (k >= frames // 2 - seconds * fps // 2) & (k < frames // 2 + seconds * fps // 2)

    def take_poses(rows: np.ndarray, source: Path = sound) -> None:
        poses = layout.read(source / CAMERA)
        layout.write(
            folder / CAMERA, (poses[row % len(poses)] | layout.stamp(at, fps) for at, row in enumerate(rows.clip(0)))
        )

    def move_input(lags: np.ndarray, lost: np.ndarray = k < 0) -> None:
        moved = [
            row | layout.stamp(row["frame"] + int(lags[row["frame"]]), fps)
            for row in layout.read(sound / INPUT)
            if not lost[row["frame"]]
        ]
        layout.write(
            folder / INPUT, sorted((row for row in moved if row["frame"] < frames), key=lambda row: row["frame"])
        )

    def neighbour() -> Path:
        """Another session, of the same game where there is one."""
        others = [each.name for each in sorted(sound.parent.iterdir()) if each != sound and (each / INPUT).exists()]
        return sound.with_name(max(others, key=lambda name: name[:2] == sound.name[:2]))

    match kind:
        case "bare":
            shutil.rmtree(folder / "depth")
            (folder / CAMERA).unlink()
        case "pose-late2":
            take_poses(k - 2)
        case "pose-slip":
            take_poses(k - 4 * middle(6))
        case "pose-foreign":
            take_poses(k, neighbour())
        case "input-late5":
            move_input(np.full(frames, 5))
        case "input-slip":
            move_input(5 * middle(6))
        case "input-dead":
            move_input(0 * k, middle(10))
        case "input-foreign":
            rows = layout.read(neighbour() / INPUT)
            length = rows[-1]["frame"] + 1
            looped = (
                row | layout.stamp(row["frame"] + start, fps) for start in range(0, frames, length) for row in rows
            )
            layout.write(folder / INPUT, (row for row in looped if row["frame"] < frames))
        case "focal":
            contract = layout.read(sound / CONTRACT)
            contract["intrinsics"] |= {name: 1.3 * contract["intrinsics"][name] for name in ("fx", "fy")}
            layout.write(folder / CONTRACT, contract)
        case "depth-late2":  # the first packet is a whole picture, and none refers to a later one
            with av.open(str(sound / DEPTH)) as source:
                packets = [bytes(packet) for packet in source.demux(video=0) if packet.size]
            (folder / DEPTH).unlink()
            (folder / DEPTH).write_bytes(b"".join(packets[:1] * 2 + packets[:-2]))
        case "depth-mirrored":
            lens = layout.read(sound / CONTRACT)["intrinsics"]
            (folder / DEPTH).unlink()
            with layout.encoder(folder / DEPTH, (lens["width"], lens["height"]), fps) as put:
                for codes in luma(sound / DEPTH, "<u2"):
                    put(layout.depth_frame(codes[:, ::-1]))
        case _:
            raise SystemExit(f"There is no kind {kind}.")


def twin(corpus: Path, out: Path, name: str) -> None:
    source, kinds = name.split(".")
    sound, folder = corpus / "recordings/sound" / source, out / name
    manifest = layout.read(sound / "session.json")
    fps, frames = round(manifest["fps"]), manifest["alignment"]["rgb"]["frames"]
    shutil.copytree(sound, folder, copy_function=link)
    for kind in kinds.split("+"):
        plant(folder, sound, kind, fps, frames)
    layout.write_manifest(folder, manifest["game"], fps, frames)


if __name__ == "__main__":
    corpus, out = map(Path, sys.argv[1:3])
    for name in sys.argv[3:]:
        if not (out / name).exists():
            twin(corpus, out, name)
