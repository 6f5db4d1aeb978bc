"""Draw the audit benchmark's sessions of the second engine from a seed, and record them."""

from pathlib import Path

import numpy as np

from tests.benchmarks.audit_report import Planted
from tests.recorder3d import session
from tests.recorder3d.faults import FAULTS, PARTIAL
from tests.recorder3d.spec import RIGS, Spec, draw_effects, draw_spec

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
SHORT_S, LONG_S = 15, 1200
LONG = (("first", ("zoom", "blur", "menu")), ("orbit", ("night", "cutscene")), ("vehicle", ("rain", "loading")))


def draw(seed: int) -> Spec:
    """Every other seed is sound, and the rest take the faults in turn."""
    rng = np.random.default_rng(seed)
    fault = list(FAULTS)[seed // 2 % len(FAULTS)] if seed % 2 else None
    rig = str(rng.choice(FAULTS.get(fault, RIGS)))
    effects = draw_effects(rng, rig, interludes=fault not in ("slip", *PARTIAL))  # an interlude would hide a stretch
    layout = "clip" if fault in (None, "input-late") and rng.random() < 0.2 else "engine"
    return draw_spec(f"m{seed}", seed, rig, effects, fault, layout, SHORT_S)


def draw_long(seed: int) -> Spec:
    rig, effects = LONG[seed % len(LONG)]
    return draw_spec(f"long{seed}", seed, rig, effects, None, "engine", LONG_S, fps=30)


def record(spec: Spec, root: Path) -> Planted:
    cut = session.record_here(root, spec)
    about = ", ".join([cut.why, spec.layout, f"{spec.rig} in {spec.world}", f"{spec.fps} fps", *spec.effects])
    kind = spec.fault or ("long" if spec.seconds == LONG_S else spec.rig)
    return Planted(spec.name, "second", kind, bool(spec.fault), cut.lags, CAUSES.get(spec.fault), about)
