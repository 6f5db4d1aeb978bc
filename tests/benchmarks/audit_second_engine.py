"""Draw the audit benchmark's sessions of the second engine from a seed, and record them."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from gamerec_platform.model.columns import runs
from tests.benchmarks.audit_report import Planted
from tests.recorder3d import session
from tests.recorder3d.faults import FAULTS, PARTIAL, streams
from tests.recorder3d.play import play
from tests.recorder3d.spec import INTERLUDES, RIGS, Spec, draw_effects, draw_spec
from tests.recorder3d.world import World

CAUSES = {
    "depth-upside-down": "depth_upside_down",
    "depth-mirrored": "depth_mirrored",
    "depth-inverse": "depth_inverse",
    "depth-ray-length": "depth_ray_length",
    "yaw-radians": "radians",
    "position-x100": "scale",
    "focal-wrong": "focal_length",
    "pitch-flipped": "angle_sign",
    "position-y-mirrored": "position_axes",
}
SHORT_S, LONG_S = 15, 2700
LONG = (("first", ("blur", "death")), ("orbit", ("night", "cutscene")), ("vehicle", ("rain", "loading")))


def draw(seed: int, dying_share: float = 0) -> Spec:
    """Every other seed is sound, and the rest take the faults in turn. A fault may meet an interlude."""
    rng = np.random.default_rng(seed)
    fault = list(FAULTS)[seed // 2 % len(FAULTS)] if seed % 2 else None
    rig = str(rng.choice(FAULTS.get(fault, RIGS)))
    effects = draw_effects(rng, rig)
    layout = "clip" if fault in (None, "input-late") and rng.random() < 0.2 else "engine"
    if not {*effects} & {*INTERLUDES} and rng.random() < dying_share:
        effects += ("death",)
    return draw_spec(f"m{seed}", seed, rig, effects, fault, layout, SHORT_S)


def draw_long(seed: int) -> Spec:
    rig, effects = LONG[seed % len(LONG)]
    return draw_spec(f"long{seed}", seed, rig, effects, None, "engine", LONG_S, fps=30)


def record(spec: Spec, root: Path) -> Planted:
    cut, world = session.record_here(root, spec), World(spec.world, spec.rng("world"))
    game, frames = play(replace(spec, fault=None), world), np.arange(spec.frames)
    is_faulty = np.full(spec.frames, bool(spec.fault))
    if spec.fault in ("slip", *PARTIAL):  # A fault in a stretch counts only where it changes a row.
        sound = streams(game, world)
        is_faulty = (cut.pose != sound.pose).any(axis=1) | (cut.depth_states != sound.depth_states)
        is_faulty[cut.frozen[1:]] = True
    about = ", ".join([cut.why, spec.layout, f"{spec.rig} in {spec.world}", f"{spec.fps} fps", *spec.effects])
    spans = (runs(flags).tolist() for flags in (is_faulty, game.away[game.shown(frames)]))
    return Planted(
        spec.name, "second", spec.fault or spec.rig, bool(spec.fault), cut.lags, CAUSES.get(spec.fault), about, *spans
    )
