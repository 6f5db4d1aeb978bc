"""Play Freedoom with a seeded bot and keep what the engine knew on every frame.

A take is ground truth: frame k, depth k and pose k come from one engine tic, and
action k is the input applied between frame k and frame k+1.
"""

import contextlib
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

UNITS_PER_METRE = 32.0
DEPTH_UNITS_PER_STEP = 7.2  # map units per step of the engine's 8-bit depth buffer
DEGREES_PER_COUNT = 0.1
KEYS = ("W", "S", "A", "D", "SPACE")


@dataclass
class Take:
    rgb: np.ndarray  # (n, h, w, 3) uint8
    depth: np.ndarray  # (n, h, w) uint8, engine steps
    pose: np.ndarray  # (n, 5): x, y, z in map units; yaw (counter-clockwise), pitch (down) in degrees
    mouse: np.ndarray  # (n, 2) counts: right, down
    keys: np.ndarray  # (n, len(KEYS)) bool
    fire: np.ndarray  # (n,) bool
    health: np.ndarray


@dataclass(frozen=True)
class Bot:
    """How the bot plays."""

    turns: bool = True  # False never touches the mouse
    tremor: float = 0.2  # frame-to-frame unevenness of the mouse, which makes a lag easier to measure
    pace: float = 1.0  # below 1 it turns and walks less in a frame, as a person does at a high frame rate


USUAL_BOT = Bot()


def play(level: str, frames: int, seed: int, idle: bool = False, size: str = "320X180", bot: Bot = USUAL_BOT) -> Take:
    import vizdoom as vzd

    rng = np.random.default_rng(seed)
    wad = "freedoom2.wad" if level.startswith("map") else "freedoom1.wad"
    B, V = vzd.Button, vzd.GameVariable
    # The engine drops its settings in the working folder.
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        game = vzd.DoomGame()
        game.set_doom_game_path(str(Path(vzd.__file__).with_name(wad)))
        game.set_doom_map(level)
        game.set_window_visible(False)
        game.set_screen_resolution(getattr(vzd.ScreenResolution, f"RES_{size}"))
        game.set_screen_format(vzd.ScreenFormat.RGB24)
        game.set_depth_buffer_enabled(True)
        game.set_render_hud(False)
        game.set_render_weapon(False)
        game.set_render_screen_flashes(False)
        game.set_doom_skill(1)
        game.set_episode_start_time(20)
        if idle:
            game.add_game_args("-nomonsters")
        game.set_available_buttons(
            [
                B.MOVE_FORWARD,
                B.MOVE_BACKWARD,
                B.MOVE_LEFT,
                B.MOVE_RIGHT,
                B.USE,
                B.ATTACK,
                B.TURN_LEFT_RIGHT_DELTA,
                B.LOOK_UP_DOWN_DELTA,
            ]
        )
        game.set_available_game_variables(
            [V.CAMERA_POSITION_X, V.CAMERA_POSITION_Y, V.CAMERA_POSITION_Z, V.CAMERA_ANGLE, V.CAMERA_PITCH, V.HEALTH]
        )
        game.set_seed(seed)
        game.init()
        game.send_game_command("god")
        if bot.pace != 1:
            game.send_game_command(f"turbo {round(100 * bot.pace)}")
        rows, left, span, peak, held, firing = [], 0, 1, np.zeros(2), np.zeros(5, bool), False
        for _ in range(frames):
            if game.is_episode_finished():
                game.new_episode()
            state = game.get_state()
            depth, variables = state.depth_buffer, state.game_variables
            h, w = depth.shape
            band = depth[h // 2 - 4 : h // 2 + 4].astype(float)
            ahead = band[:, w // 2 - w // 12 : w // 2 + w // 12].mean()
            if left == 0 and not idle:
                span = left = int(rng.integers(8, 36) / bot.pace)
                towards = np.sign(band[:, w // 2 :].mean() - band[:, : w // 2].mean()) or 1
                turn = rng.normal(0, 22) if ahead > 14 else towards * rng.uniform(35, 70)
                resting = rng.random() < 0.12
                peak = np.array([turn, rng.normal(0, 3) - variables[4] * 0.6]) * (not resting)
                held = (rng.random(5) < [0.8 * (ahead > 9), 0.05, 0.15, 0.15, 0.3]) & (not resting)
                if not bot.turns:  # it cannot turn away from a wall, so it backs off and sidesteps
                    held[1:4] = ~held[0], *(rng.random(2) < 0.4)
                firing = rng.random() < 0.1
            shape = np.sin(np.pi * (span - left + 0.5) / span) ** 2 if not idle else 0
            mouse = np.round(peak * shape * (1 + bot.tremor * rng.normal(size=2)) * bot.pace * bot.turns).astype(int)
            left = max(left - 1, 0)
            rows.append(
                (
                    state.screen_buffer.copy(),
                    depth.copy(),
                    variables[:5].copy(),
                    mouse,
                    held.copy(),
                    firing,
                    variables[5],
                )
            )
            game.make_action(
                [*map(float, held), float(firing), mouse[0] * DEGREES_PER_COUNT, -mouse[1] * DEGREES_PER_COUNT]
            )
        game.close()
    return Take(*map(np.array, zip(*rows, strict=True)))
