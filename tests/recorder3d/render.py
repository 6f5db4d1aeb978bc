"""Draw the states of a play with OpenGL. Mesa's llvmpipe will do: no GPU or display is needed."""

import math

import moderngl
import numpy as np

from tests.recorder3d import meshes, shaders
from tests.recorder3d.play import Play
from tests.recorder3d.textures import SIDE, textures
from tests.recorder3d.world import CHUNK, CHUNKS, World

FAR_M = {"terrain": 130.0, "town": 110.0, "interior": 70.0}
CHUNK_RADIUS = 28
RAINDROPS = 2500


def axes(yaw: float, pitch: float, roll: float) -> np.ndarray:
    """Rows: the camera's right, down and forward in the world."""
    (cy, sy), (cp, sp), (cr, sr) = ((math.cos(a), math.sin(a)) for a in map(math.radians, (yaw, pitch, roll)))
    right, down = np.array([sy, -cy, 0]), np.array([cy * sp, sy * sp, -cp])
    return np.array([right * cr + down * sr, down * cr - right * sr, [cy * cp, sy * cp, sp]])


def _model_axes(yaw: float, pitch: float = 0, roll: float = 0) -> np.ndarray:
    """Columns: a model's x (forward), y (left) and z (up) in the world."""
    right, down, forward = axes(yaw, pitch, roll)
    return np.column_stack([forward, -right, -down])


def _set(program: moderngl.Program, **values: object) -> None:
    for name, value in values.items():
        if isinstance(uniform := program.get(name, None), moderngl.Uniform):
            uniform.value = tuple(value.T.ravel().tolist()) if isinstance(value, np.ndarray) else value


class Renderer:
    def __init__(self, play: Play, world: World) -> None:
        spec = play.spec
        self._play, self._world, self._effects, self._far = play, world, spec.effects, FAR_M[world.kind]
        self._gl = gl = moderngl.create_context(standalone=True, backend="egl")  # type: ignore[arg-type]
        gl.front_face = "cw"  # the picture is drawn upside down
        self._solid, sky, smear, rain = (
            gl.program(*pair) for pair in (shaders.SOLID, shaders.SKY, shaders.SMEAR, shaders.RAIN)
        )
        rng = spec.rng("looks")
        layers = textures(rng)
        materials = gl.texture_array((SIDE, SIDE, len(layers)), 1, layers.tobytes())
        materials.build_mipmaps()
        materials.filter = moderngl.LINEAR_MIPMAP_NEAREST, moderngl.LINEAR
        colour, history, smeared = (gl.texture(spec.size, 4) for _ in range(3))
        depth = gl.texture(spec.size, 1, dtype="f4")
        depth.filter = moderngl.NEAREST, moderngl.NEAREST
        materials.use(0)
        for unit, texture in enumerate((colour, depth, history), start=1):
            texture.repeat_x = texture.repeat_y = False
            texture.use(unit)
        self._scene = gl.framebuffer([colour, depth], gl.depth_renderbuffer(spec.size))
        self._colour, self._history, self._smeared = (gl.framebuffer([t]) for t in (colour, history, smeared))
        self._chunks = {key: self._mesh(vertices) for key, vertices in world.chunks.items()}
        self._walker, self._weapon = self._mesh(meshes.person((1.2, 0.5, 0.3))), self._mesh(meshes.weapon())
        self._body = self._mesh((meshes.car if spec.rig == "vehicle" else meshes.person)(rng.uniform(0.3, 1.2, 3)))
        drops = np.column_stack([np.repeat(rng.random((RAINDROPS, 3)), 2, 0), np.tile([0, 1], RAINDROPS)])
        self._rain = gl.vertex_array(rain, [(gl.buffer(drops.astype("f4").tobytes()), "4f", "drop")])
        self._sky, self._smear = gl.vertex_array(sky, []), gl.vertex_array(smear, [])
        self._lens = np.array([1, spec.size[0] / spec.size[1]]) / math.tan(math.radians(spec.fov_deg / 2))
        night = "night" in spec.effects
        haze = np.array([0.72, 0.78, 0.85]) * (0.08 if night else 0.5 if world.kind == "interior" else 1)
        for program in (self._solid, sky, rain):
            _set(program, far=self._far, night=float(night), haze=haze, bends=world.bends)
        _set(smear, scene=1, depths=2, history=3, shutter=0.6 * ("blur" in spec.effects))
        self._last: int | None = None

    def close(self) -> None:
        self._gl.release()

    def draw(self, state: int, with_movers: bool = True) -> np.ndarray:
        """Draw the scene, and return its depth along the optical axis in metres: inf for sky."""
        view, clock = self._play.views[state], self._play.clock[state]
        eye, to_camera, lens = view[:3], axes(*view[3:6]), self._lens * view[6]
        self._scene.use()
        self._scene.clear()
        self._gl.enable_only(moderngl.DEPTH_TEST | moderngl.CULL_FACE)
        self._gl.depth_func = "<="
        for program in (self._solid, self._sky.program, self._rain.program):
            _set(program, to_camera=to_camera, eye=eye, lens=lens, clock=clock)
        _set(self._solid, attached=1.0, roads=0.0)
        if with_movers:
            self._draw_player(state)
        visible = self._visible(eye, to_camera, lens)
        _set(self._solid, attached=0.0)
        for i, j in visible[: 8 if with_movers else 0]:
            *at, heading = self._world.walker(i, j, clock)
            self._place(self._walker, np.array(at), _model_axes(heading))
        _set(self._solid, roads=float(self._world.kind != "interior"), turn=np.eye(3))
        for i, j in visible:
            _set(self._solid, shift=((i - i % CHUNKS) * CHUNK, (j - j % CHUNKS) * CHUNK, 0))
            self._chunks[i % CHUNKS, j % CHUNKS].render()
        self._gl.enable_only(moderngl.DEPTH_TEST)
        self._sky.render(vertices=3)
        depth = np.frombuffer(self._scene.read(components=1, attachment=1, dtype="f4"), "f4")
        return np.where(depth > 0, depth, np.float32("inf")).reshape(self._scene.size[::-1])

    def picture(self, state: int) -> np.ndarray:
        """Finish the state that was just drawn with the effects that depth does not show."""
        target = self._colour
        self._gl.enable_only(moderngl.NOTHING)
        if "blur" in self._effects or "taa" in self._effects:
            target = self._smear_scene(state)
        if "rain" in self._effects:
            target.use()
            self._gl.enable_only(moderngl.BLEND)
            self._rain.render(moderngl.LINES)
        return np.frombuffer(target.read(components=4), np.uint8).reshape(*target.size[::-1], 4)[..., :3].copy()

    def _smear_scene(self, state: int) -> moderngl.Framebuffer:
        last = state if self._last is None else self._last
        cut = self._last is None or self._play.away[last] != self._play.away[state]
        now, before = self._play.views[state], self._play.views[state if cut else last]
        back = axes(*before[3:6])
        _set(
            self._smear.program,
            back_turn=back @ axes(*now[3:6]).T,
            back_shift=back @ (now[:3] - before[:3]),
            lens=self._lens * now[6],
            back_lens=self._lens * before[6],
            ghost=0.7 * ("taa" in self._effects and not cut),
        )
        self._smeared.use()
        self._smear.render(vertices=3)
        self._gl.copy_framebuffer(self._history, self._smeared)
        self._last = state
        return self._smeared

    def _draw_player(self, state: int) -> None:
        play = self._play
        view, (x, y, z, heading) = play.views[state], play.bodies[state]
        if play.spec.rig == "first" and not (play.away[state] and "cutscene" in self._effects):
            turn, aimed = _model_axes(*view[3:6]), (view[6] - 1) / 0.8
            sway = 0.004 * math.sin(5 * play.clock[state])
            self._place(self._weapon, view[:3] + turn @ (0.33, -0.19 * (1 - aimed) + sway, -0.17 + 0.04 * aimed), turn)
            return
        dx, dy = math.cos(math.radians(heading)), math.sin(math.radians(heading))
        rise = (self._world.height(x + dx, y + dy) - self._world.height(x, y)) * (play.spec.rig == "vehicle")
        self._place(self._body, np.array([x, y, z]), _model_axes(heading, math.degrees(math.atan(rise))))

    def _visible(self, eye: np.ndarray, to_camera: np.ndarray, lens: np.ndarray) -> list[list[int]]:
        """The chunks that may be in view, nearest first."""
        cells = np.mgrid[-8:9, -8:9].reshape(2, -1).T + (eye[:2] // CHUNK).astype(int)
        seen = (np.column_stack([(cells + 0.5) * CHUNK, np.full(len(cells), 3)]) - eye) @ to_camera.T
        outside = (abs(seen[:, :2]) * lens - seen[:, 2:]) / np.hypot(lens, 1)
        keep = (outside.max(1) < CHUNK_RADIUS) & (seen[:, 2] < self._far + CHUNK_RADIUS)
        return cells[keep][np.linalg.norm(seen[keep], axis=1).argsort()].tolist()

    def _mesh(self, vertices: np.ndarray) -> moderngl.VertexArray:
        layout = self._gl.buffer(vertices.tobytes()), "3f 3f 3f", "position", "uvw", "tint"
        return self._gl.vertex_array(self._solid, [layout])

    def _place(self, mesh: moderngl.VertexArray, at: np.ndarray, turn: np.ndarray) -> None:
        _set(self._solid, shift=at, turn=turn)
        mesh.render()
