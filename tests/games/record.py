"""Record one sound session, and what is known of it.

python -m tests.games.record CORPUS ID GAME SOURCE SECONDS FPS [WIDTH]
"""

import sys
import zlib
from contextlib import closing
from itertools import dropwhile, islice
from pathlib import Path

import av
import numpy as np

from tests.games import inputs, layout
from tests.games.capture import frames, lens, pose
from tests.games.games import GAMES


def record(corpus: Path, name: str, game_name: str, source: str, seconds: float, fps: int, width: int = 480) -> None:
    game, size, folder = GAMES[game_name], (width, width * 9 // 16), corpus / "recordings/sound" / name
    player = (
        inputs.Player(zlib.crc32(name.encode()) % 6, fps) if game_name == "openarena" and ":" not in source else None
    )
    poses, lenses, clocks, no_world = [], [], [], []
    with (
        closing(frames(game, source, *size, fps)) as drawn,
        layout.encoder(folder / "video/prehud.mp4", size, fps) as video,
        layout.encoder(folder / "depth/depth.hevc", size, fps) as depth,
    ):
        loaded = islice(dropwhile(lambda frame: not frame.head["has_world"], drawn), 2 * fps if player else 0, None)
        for k, frame in enumerate(islice(loaded, round(seconds * fps))):
            has_world = frame.head["has_world"] or no_world.append(k)
            poses.append(pose(frame.head, game) if has_world else poses[-1])
            lenses.append(lens(frame.head, size[1]))
            clocks.append(frame.head["clock"])
            video(av.VideoFrame.from_ndarray(np.ascontiguousarray(frame.bgra), "bgra"))
            depth(layout.depth_frame(layout.depth_codes(frame.depth_cm)))
            if player:
                frame.events += player.step(k, frame.depth_cm, poses[-1])
            if len(no_world) >= 2 * fps and no_world[-2 * fps] == k + 1 - 2 * fps and not player:
                break  # the demo is over
    poses, usual = np.array(poses), np.median(lenses, axis=0).astype(float)
    if player:
        kind, events = "injected", player.events
    elif game_name == "freedoom":
        kind, events = "demo commands", inputs.from_doom_demo(source, poses)
    else:
        kind, events = "derived from the view", inputs.from_view(poses)
    layout.write_logs(folder, game.engine, fps, size, usual, poses, events)
    layout.write_manifest(folder, game.title, fps, len(poses))
    layout.write(
        corpus / "notes" / f"{name}.json",
        {
            "engine": game.engine,
            "source": source,
            "fps": fps,
            "frames": len(poses),
            "input": kind,
            "uneven_clock_steps": int((abs(np.diff(clocks) * fps - 1) > 0.01).sum()),
            "frames_without_world": no_world,
            "jumps": (
                np.flatnonzero(np.linalg.norm(np.diff(poses[:, :3], axis=0), axis=1) > inputs.TELEPORT_CM) + 1
            ).tolist(),
            "zoom": {
                k: round(float(own[0] / usual[0]), 3)
                for k, own in enumerate(lenses)
                if abs(own[0] / usual[0] - 1) > 0.005
            },
            "scenes": player.scenes if player else [],
        },
    )


if __name__ == "__main__":
    record(Path(sys.argv[1]), *sys.argv[2:5], float(sys.argv[5]), *map(int, sys.argv[6:]))
