"""The rules for padding, on the logs of the second engine's player. No picture is drawn."""

from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest

from gamerec_platform.model.schemas import FRAMES, POSE_COLUMNS, conform
from gamerec_platform.outputs.new_play import length_s
from gamerec_platform.steps.clips.padding import padding_kinds
from tests.recorder3d.padder import PLAYS_FOR_S
from tests.recorder3d.play import play
from tests.recorder3d.spec import RIGS, draw_spec
from tests.recorder3d.world import World

FPS = 30


def kinds_in(seed, rig, *effects):
    spec = draw_spec("any", seed, rig, effects, None, "engine", 20, FPS)
    game = play(spec, World(spec.world, spec.rng("world")))
    steps = game.step_at(np.arange(spec.frames + 1))
    mouse, held = np.diff(np.cumsum(game.mouse, 0)[steps], axis=0), [game.held[step] for step in steps]
    columns = dict(zip(POSE_COLUMNS, game.views[steps[:-1]].T, strict=False))
    columns |= {
        "t_s": np.arange(spec.frames) / FPS,
        "mouse_dx": mouse[:, 0],
        "mouse_dy": mouse[:, 1],
        "keys": [sorted(keys) for keys in held[1:]],
        "keys_down": [sorted(now - before) for before, now in pairwise(held)],
    }
    return padding_kinds(conform(FRAMES, columns), pa.table({}), FPS)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", ["idle", "stuck", "pan", "macro"])
def test_padding_is_found_from_where_it_begins(kind, seed):
    kinds, begins = kinds_in(seed, "first", kind), round(PLAYS_FOR_S * FPS)
    assert (kinds[begins:] == kind).mean() > 0.9
    assert (kinds[: begins - FPS] == "").all()


@pytest.mark.parametrize("rig", RIGS)
def test_play_is_no_padding(rig):
    assert {kind for seed in range(3) for kind in kinds_in(seed, rig)} == {""}


@pytest.mark.parametrize("held", [[], ["W"]])
def test_input_that_stays_as_it_is_is_no_macro(held):
    frames, still = 40 * FPS, slice(10 * FPS, 30 * FPS)
    for seed in range(10):
        random = np.random.default_rng(seed)
        mouse, keys = random.normal(0, 5, frames).round(), [["A"] * count for count in random.integers(2, size=frames)]
        mouse[still], keys[still] = 0, [held] * len(keys[still])
        columns = {"t_s": np.arange(frames) / FPS, "mouse_dx": mouse, "keys": keys}
        assert "macro" not in padding_kinds(conform(FRAMES, columns), pa.table({}), FPS)


def test_a_camera_at_rest_is_not_idle_where_no_input_was_logged():
    columns = {"t_s": np.arange(10 * FPS) / FPS} | dict.fromkeys(POSE_COLUMNS, np.zeros(10 * FPS))
    assert set(padding_kinds(conform(FRAMES, columns), pa.table({}), FPS)) == {""}
    assert padding_kinds(conform(FRAMES, columns | {"keys": [[]] * 10 * FPS}), pa.table({}), FPS)[5 * FPS] == "idle"


def test_time_in_several_spans_counts_once():
    random = np.random.default_rng(0)
    for count in range(8):
        spans = np.sort(random.integers(0, 30, (count, 2)))
        assert length_s(map(tuple, spans)) == len({second for start, end in spans for second in range(start, end)})
