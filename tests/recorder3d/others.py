"""Record a session with all that the `engine` layout can hold: sound, normals, a picture with a HUD, and a mosaic."""

import math
import shutil
from collections.abc import Mapping
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path

import av
import numpy as np

from tests.recorder.media import write_jsonl
from tests.recorder3d import encoders, layouts, sounds
from tests.recorder3d.faults import streams
from tests.recorder3d.footage import footage
from tests.recorder3d.hand import RATE
from tests.recorder3d.play import MARGIN_S, Play, play
from tests.recorder3d.render import axes
from tests.recorder3d.session import logs_of
from tests.recorder3d.spec import Spec
from tests.recorder3d.world import World

CRF = 28
FLASH_LEVELS = 18


@dataclass(frozen=True)
class Planted:
    """The defaults are a sound delivery."""

    normals_lag: int = 0
    hud_lag: int = 0
    mosaic_lag: int = 0
    normals_signs: tuple[int, int, int] = (1, 1, 1)
    is_hud_reversed: bool = False  # It then stands for another recording's.
    audio_late_s: float = 0
    audio_gain: float = 1
    audio_lost_s: tuple[float, float] = (0, 0)
    has_events: bool = True


def record(root: Path, spec: Spec, twins: Mapping[str, Planted], in_world: bool = True) -> None:
    """In a process of its own, as `session.record` is."""
    with ProcessPoolExecutor(1, get_context("spawn")) as child:
        child.submit(record_here, root, spec, twins, in_world).result()


def record_here(root: Path, spec: Spec, twins: Mapping[str, Planted], in_world: bool = True) -> None:
    """Draw the play once, and write each twin to `root`/name. Normals are in Unreal's world, or in OpenGL's view."""
    world = World(spec.world, spec.rng("world"))
    game = play(spec, world)
    cut, shown, drawn = streams(game, world), game.shown(np.arange(spec.frames)), root / f"{spec.name}.drawn"
    flashes = np.searchsorted(shown, sounds.shots(game), side="right") if spec.rig == "first" else ()
    pictures, greys, normals = [], [], []
    with encoders.depth(drawn / "depth.hevc", spec) as put_depth:
        for frame, (picture, depth) in enumerate(footage(game, world, cut.depth_states)):
            put_depth(depth)
            pictures.append(np.minimum(picture, 255 - FLASH_LEVELS) + FLASH_LEVELS if frame in flashes else picture)
            greys.append(np.repeat((40 * np.log1p(depth)).clip(0, 255).astype(np.uint8)[..., None], 3, axis=2))
            normals.append(_normals(depth, game.views[shown[frame]], spec, in_world))
    huds, track = [_with_hud(picture, frame) for frame, picture in enumerate(pictures)], sounds.soundtrack(game)
    mosaics = [
        np.vstack([np.hstack(pair[:2]), np.hstack(pair[2:])])[::2, ::2].copy()
        for pair in zip(pictures, huds, greys, normals, strict=True)
    ]

    def encoded(name, frames, lag=0, signs=(1, 1, 1), is_reversed=False):
        path = drawn / f"{name} {lag} {signs} {is_reversed}.mp4"
        order = (np.arange(spec.frames) - lag).clip(0, spec.frames - 1)
        if not path.exists():
            with encoders.video(path, spec, CRF) as put:
                for frame in order[::-1] if is_reversed else order:
                    put(np.where(np.less(signs, 0), 255 - frames[frame], frames[frame]))
        return path

    for name, planted in twins.items():
        folder = root / name
        for path, source in {
            "depth/depth.hevc": drawn / "depth.hevc",
            "video/normals.mp4": encoded("normals", normals, planted.normals_lag, planted.normals_signs),
            "video/posthud.mp4": encoded("hud", huds, planted.hud_lag, is_reversed=planted.is_hud_reversed),
            "video/mosaic.mp4": encoded("mosaic", mosaics, planted.mosaic_lag),
        }.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, folder / path)
        heard = planted.audio_gain * sounds.recorded(track, spec.seconds, planted.audio_late_s)
        heard[slice(*(round(each * sounds.SAMPLE_RATE) for each in planted.audio_lost_s))] = 0
        with_sound(encoded("picture", pictures), heard, folder / "video/prehud.mp4")
        if planted.has_events:
            write_jsonl(folder / "telemetry/events.jsonl", events(game))
        logs = logs_of(game, cut)
        logs.name = name
        layouts.engine(folder, spec, logs, cut)
    shutil.rmtree(drawn)


def events(game: Play) -> list[dict]:
    """One kind makes no sound, and comes as regularly as the music's beat."""
    steps = {"weapon_fired": sounds.shots(game), "jumped": sounds.jumps(game)}
    steps["heartbeat"] = np.arange(0, len(game.held), RATE)
    times = sorted(((step / RATE - MARGIN_S) * game.spec.fps, kind) for kind, own in steps.items() for step in own)
    return [
        layouts.stamp(at + 1e-6, game.spec.fps) | {"kind": kind} for at, kind in times if 0 <= at < game.spec.frames
    ]


def _normals(depth: np.ndarray, view: np.ndarray, spec: Spec, in_world: bool) -> np.ndarray:
    """From the exact depth, by the cross product of its slopes. The sky is black."""
    (width, height), is_sky = spec.size, ~np.isfinite(depth)
    focal = width / 2 / math.tan(math.radians(spec.fov_deg / 2)) * view[6]
    y, x = (np.mgrid[:height, :width].astype(np.float32) + 0.5 - np.float32([[[height / 2]], [[width / 2]]])) / focal
    points = np.dstack([x, y, np.ones_like(x)]) * np.where(is_sky, 1e4, depth)[..., None]
    facing = np.cross(*np.gradient(points.astype(np.float32), axis=(0, 1)))
    facing /= np.linalg.norm(facing, axis=2, keepdims=True) + 1e-20
    facing = facing @ (axes(*view[3:6]) * (1, -1, 1) if in_world else np.diag((1, -1, -1))).astype(np.float32)
    return ((127.5 + 127.5 * facing) * ~is_sky[..., None]).round().astype(np.uint8)


def _with_hud(picture: np.ndarray, frame: int) -> np.ndarray:
    (height, width), hud = picture.shape[:2], picture.copy()
    hud[-height // 7 :] //= 3
    hud[-height // 10 : -height // 20, width // 20 : width // 20 + (frame // 20 % 9 + 1) * width // 30] = 220, 40, 40
    hud[height // 30 : height // 4, -width // 5 : -width // 40] = np.roll(picture[::2, ::2], frame, axis=1)[0, 0]
    hud[height // 2 - 1 : height // 2 + 1, width // 2 - 4 : width // 2 + 4] = 255
    return hud


def with_sound(video: Path, sound: np.ndarray, path: Path) -> None:
    samples = np.repeat((sound * 32768).clip(-32768, 32767).astype(np.int16), 2).reshape(1, -1)
    block = av.AudioFrame.from_ndarray(samples, "s16", "stereo")
    block.sample_rate, block.pts = sounds.SAMPLE_RATE, 0
    with av.open(str(video)) as source, av.open(str(path), "w") as out:
        picture = out.add_stream_from_template(source.streams.video[0])
        audio = out.add_stream("aac", sounds.SAMPLE_RATE, {"aac_coder": "fast"}, layout="stereo", bit_rate=128_000)
        packets = [packet for packet in source.demux(video=0) if packet.size]
        for packet in packets:
            packet.stream = picture
        packets += [*audio.encode(block), *audio.encode()]
        out.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
