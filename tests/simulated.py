"""Seeded source tables for the catalog, at any size, without any video.

    sources = simulate(tmp_path, titles=20, sessions=231, samples=63_000)
    build_catalog(tmp_path / "catalog.duckdb", sources, MotionSettings())

There are two releases: OLD has the first sessions of the first titles, and NEW has every session. Of the last three
sessions one is withheld, one is unreadable and one may not be trained on. The maps and ratios are made up, not fitted.
"""

import hashlib
import io
from collections import defaultdict
from datetime import date, datetime, timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from PIL import Image

from gamerec_platform.catalog.sources import SCHEMAS
from gamerec_platform.model.schemas import conform

OLD, NEW = "v1", "v2"
TERRAINS = ("cave", "city", "desert", "forest", "grassland", "interior", "mountain", "snow", "water")
PLACES = ("Amber", "Basalt", "Cinder", "Driftwood", "Ember", "Frostbound", "Gossamer")
KINDS = ("Harbour", "Expedition: The Long Way North", "Keep", "Rally", "Outpost", "Skies")
BINDINGS = {
    "W": "move_forward",
    "A": "strafe_left",
    "S": "back",
    "D": "strafe_right",
    "SPACE": "jump",
    "LEFT": "attack",
}
HELD = ([], ["W"], ["A", "W"], ["D"], ["S"], ["SPACE", "W"], ["TAB"])
ON_DISK = ("frames", "input_events", "game_events", "game_state", "action_spans", "motion_windows", "embeddings")


def table(name, rows=None, **columns):
    """A source table from a list of rows or from columns. Scalars fill their column, and the rest is null."""
    if rows is not None:
        return pa.Table.from_pylist(rows, schema=SCHEMAS[name])
    lists = {key: value for key, value in columns.items() if isinstance(value, list | np.ndarray | pa.Array)}
    return conform(SCHEMAS[name], lists, **{key: value for key, value in columns.items() if key not in lists})


def title_name(index):
    name = f"{PLACES[index % len(PLACES)]} {KINDS[index % len(KINDS)]}"
    return name if index < len(PLACES) * len(KINDS) else f"{name} {index}"


def simulate(folder: Path, titles=4, sessions=12, samples=400, *, seconds=30, dimensions=16, seed=0):
    """Sources for `build_catalog`. Sessions last about `seconds`; their Parquet is written under `folder`."""
    rng = np.random.default_rng(seed)
    prompts = _unit(rng.normal(size=(len(TERRAINS), dimensions)))
    parts = defaultdict(list)
    plans = [_plan(rng, index, titles, sessions, seconds) for index in range(sessions)]
    sampled = [plan for plan in plans if plan["is_kept"] and plan["trainable"]]
    for plan, share in zip(sampled, np.array_split(np.arange(samples), len(sampled)), strict=True):
        plan["samples"] = len(share)
        plan["frames"] = max(plan["frames"], len(share))
    for plan in plans:
        plan["duration_s"] = plan["frames"] / plan["fps"]
        made = _audited(plan) | (_converted(rng, plan) if plan["is_kept"] else {})
        for name, part in (made | (_embedded(rng, plan, prompts) if plan.get("samples") else {})).items():
            parts[name].append(part)

    sources = {name: pa.concat_tables(tables) for name, tables in parts.items()}
    sources["terrain_prompts"] = table(
        "terrain_prompts", terrain=list(TERRAINS), prompt=[f"a {t} scene" for t in TERRAINS], embedding=_lists(prompts)
    )
    sources |= _releases(rng, plans, titles)
    if samples:
        sources |= _maps(rng, sources, plans, titles) | _scores(rng, sampled)
    folder.mkdir(parents=True, exist_ok=True)
    for name in set(ON_DISK).intersection(parts):
        sources[name] = [folder / f"{name}-{index}.parquet" for index in range(len(parts[name]))]
        for part, path in zip(parts[name], sources[name], strict=True):
            pq.write_table(part, path)
    return sources


def images_of(sources):
    """The `images` callback of the card and the explorer: one tint for each session."""
    samples = sources["samples"]

    def images(session_id):
        frames = samples.filter(pc.field("session_id") == session_id)["frame"].combine_chunks()
        tint = tuple(hashlib.sha256(session_id.encode()).digest()[:3])
        rgb, depth = io.BytesIO(), io.BytesIO()
        Image.new("RGB", (64, 36), tint).save(rgb, "JPEG")
        Image.new("L", (64, 36), tint[0]).save(depth, "PNG")
        return table(
            "sample_images", session_id=session_id, frame=frames, rgb_jpeg=rgb.getvalue(), depth_png=depth.getvalue()
        )

    return images


def _unit(vectors):
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)


def _lists(vectors):
    return pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])


def _plan(rng, index, titles, sessions, seconds):
    game = index % titles if index < 3 * titles else int(titles * rng.random() ** 2)
    title, fps = title_name(game), 30.0 if game % 4 == 3 else 60.0
    session_id = f"{title.split(':')[0].lower().replace(' ', '-')}-{index:03d}"
    from_end = sessions - index if sessions > titles + 3 else None
    status = {1: "withheld", 2: "unreadable"}.get(from_end, "unverified" if index % 5 == 2 else "certified")
    batch = 1 + 3 * index // sessions
    has_depth, has_pose, has_input = game % 5 != 2, game % 7 != 3, game % 9 != 5
    repaired = index == 1 and has_depth
    return {
        **{"session_id": session_id, "supplier_session_id": session_id, "game": game, "title": title},
        **{"declared_title": title.upper(), "layout": "engine", "source": f"/deliveries/drop {batch}/{session_id}"},
        **{"sync_status": status, "claimed_sync_status": "certified", "is_kept": from_end not in (1, 2)},
        **{"audit_mode": "full", "fps": fps, "frames": int(fps * seconds * rng.uniform(0.5, 1.5))},
        **{"width": 1920, "height": 1080, "fx": 960.0, "fy": 960.0, "cx": 960.0, "cy": 540.0, "segments": 1},
        **{"has_depth": has_depth, "has_pose": has_pose, "has_input": has_input, "has_audio": True},
        **{"has_normals": game % 2 == 0, "repaired": repaired, "depth_shift_frames": 3 * repaired},
        "in_old": index < 0.6 * sessions and game < 0.7 * titles,
        "size_bytes": int(rng.integers(5, 15)) * int(seconds * 1e6),
        "depth_lag_frames": (4 if status == "withheld" else int(index % 11 == 0)) if has_depth else None,
        "pose_lag_frames": -int(index % 7 == 0) if has_pose and status != "unverified" else None,
        "input_lag_frames": -int(rng.integers(0, 5)) if has_input else None,
        "depth_has_scale": game % 5 != 1 if has_depth else None,
        "near_plane_cm": 10.0 if has_depth else None,
        "pose_is_metric": game % 6 != 2 if has_pose else None,
        **{"trainable": from_end != 3, "delete_by": date(2031, 6, 30) if batch == 3 else None},
        **{"supplier": f"Supplier {'AAB'[batch - 1]}", "batch": f"batch-{batch}", "licence": "Research licence"},
        "recorded_at": datetime(2026, 1, 1) + timedelta(days=index),
        "run_stop_reason": "focus_lost" if index % 4 == 0 else "user_stop",
        "metadata": f'{{"game": "{title}"}}',
    }


def _audited(plan):
    session_id, size = plan["session_id"], plan["size_bytes"]
    severity, code, message = {
        "withheld": ("error", "lag", f"depth of {session_id} is 4 frames late"),
        "unreadable": ("error", "unreadable", f"{plan['source']}/video.mp4: no moov atom"),
        "unverified": ("warning", "too_little_signal", f"the picture of {plan['title']} hardly moves"),
        "certified": ("info", "duplicate_frames", "1% of the frames repeat the one before"),
    }[plan["sync_status"]]
    paths = [f"{session_id}/{name}" for name in ("video.mp4", "audio.wav", "session.json")]
    return {
        "recordings": table("recordings", [plan]),
        "audits": table("audits", [plan]),
        "findings": table("findings", [plan | {"severity": severity, "code": code, "message": message}]),
        "sync_windows": table(
            "sync_windows", [plan | {"stream": "depth", "start_frame": 0, "end_frame": 90, "lag_frames": 0}]
        ),
        "files": table(
            "files",
            session_id=session_id,
            path=paths,
            stream=["video", "audio", "manifest"],
            size_bytes=[size - size // 10 - 900, size // 10, 900],
            sha256=[hashlib.sha256(path.encode()).hexdigest() for path in paths],
        ),
    }


def _converted(rng, plan):
    session_id, count, fps = plan["session_id"], plan["frames"], plan["fps"]
    frame = np.arange(count)
    columns = {"frame": frame, "t_s": frame / fps, "duration_s": 1 / fps, "is_duplicate": rng.random(count) < 0.01}
    made = {}
    if plan["has_input"]:
        played, made = _input(rng, plan)
        columns |= played
    if plan["has_pose"]:
        yaw = np.cumsum(np.repeat(rng.normal(0, 40, count // 60 + 1), 60)[:count]) / fps
        step = (1 + plan["game"] % 5) * (1 if plan["pose_is_metric"] else 40) / fps
        columns |= {"pos_x": np.cumsum(step * np.cos(np.radians(yaw))), "pos_z": 1.7, "pitch_deg": 0.0}
        columns |= {"pos_y": np.cumsum(step * np.sin(np.radians(yaw))), "yaw_deg": (yaw + 180) % 360 - 180}
        start = np.arange(0, count - 3 * fps + 1, 3 * fps).astype(int)
        motion = _motion(rng, len(start), step * fps)
        made["motion_windows"] = table(
            "motion_windows", session_id=session_id, start_frame=start, end_frame=start + int(3 * fps), **motion
        )
    if plan["game"] % 3 != 2:
        at = np.sort(rng.integers(0, count, max(1, count // 300)))
        kinds = rng.choice(["jump", "pickup", "damage", f"quest_{plan['game']}"], len(at))
        events = table("game_events", session_id=session_id, frame=at, kind=kinds)
        made["game_events"] = events.append_column("confidence", pa.array(rng.random(len(at))))
        field = "health" if plan["in_old"] else "stamina"
        made["game_state"] = table("game_state", session_id=session_id, frame=at, field=field, value=100.0)
    return made | {"frames": table("frames", session_id=session_id, **columns)}


def _motion(rng, windows, usual_speed):
    speed = usual_speed * rng.lognormal(0, 0.6, windows) * np.where(rng.random(windows) < 0.75, 1, 0.01)
    heading = rng.choice([0, np.pi / 2, np.pi], windows, p=[0.7, 0.2, 0.1])
    return {
        "speed": speed,
        "angular_rate_dps": rng.lognormal(2.6, 1.1, windows),
        "forward_speed": speed * np.cos(heading),
        "lateral_speed": speed * np.abs(np.sin(heading)),
    }


def _input(rng, plan):
    """Runs of held keys, as columns of `frames` and as the tables that go with them."""
    session_id, count, fps = plan["session_id"], plan["frames"], plan["fps"]
    start = np.unique(np.append(0, rng.integers(0, count, count // 90)))
    length = np.diff(start, append=count)
    state = np.cumsum(rng.integers(1, len(HELD), len(start))) % len(HELD)
    held = [HELD[index] for index in state]
    pressed = [sorted(set(now) - set(before)) for before, now in zip([[], *held], held, strict=False)]
    actions = [sorted(BINDINGS[key] for key in keys if key in BINDINGS) for keys in held]
    run = np.repeat(np.arange(len(start)), length)
    names = pa.list_(pa.string())
    nothing = pa.array([[]], names).take(np.zeros(count, int))
    columns = {
        "keys": pa.array(held, names).take(run),
        "keys_down": pa.array([*pressed, []], names).take(np.where(np.diff(run, prepend=-1), run, len(start))),
        "actions": pa.array(actions, names).take(run),
        "mouse_dx": rng.integers(-9, 10, count) * (state[run] % 2),
        "mouse_dy": 0.0,
        **dict.fromkeys(("keys_up", "buttons", "buttons_down", "buttons_up"), nothing),
    }
    spans = {"start_frame": start, "end_frame": start + length, "start_s": start / fps, "duration_s": length / fps}
    types = rng.choice(["mouse_move", "key_down", "key_up"], len(start), p=[0.8, 0.1, 0.1])
    return columns, {
        "action_spans": table("action_spans", session_id=session_id, actions=pa.array(actions, names), **spans),
        "input_events": table("input_events", session_id=session_id, frame=start, t_s=start / fps, type=types),
        "key_bindings": table("key_bindings", session_id=session_id, key=[*BINDINGS], action=[*BINDINGS.values()]),
    }


def _embedded(rng, plan, prompts):
    count = plan["samples"]
    frame = np.arange(count) * (plan["frames"] // count)
    terrain = (plan["game"] + rng.choice(3, count, p=[0.6, 0.3, 0.1])) % (len(TERRAINS) - 1)  # nobody films water
    rgb, depth = (_lists(_unit(prompts[terrain] + rng.normal(0, 0.05, (count, prompts.shape[1])))) for _ in range(2))
    of_session = {"session_id": plan["session_id"], "frame": frame}
    median = rng.uniform(2, 30, count) if plan["has_depth"] else None
    blank = rng.random(count) < 0.02
    plan["mapped"] = frame[~blank], terrain[~blank]
    step = plan["frames"] // count
    span = {"start_frame": frame, "end_frame": frame + step, "start_s": frame / plan["fps"]}
    return {
        "clip_spans": table(
            "clip_spans",
            session_id=plan["session_id"],
            **span,
            duration_s=step / plan["fps"],
            stretch=0,
            is_aligned=True,
            barred_for=[[]] * count,
        ),
        "samples": table("samples", **of_session, t_s=frame / plan["fps"], is_blank=blank, depth_median=median),
        "embeddings": table(
            "embeddings", **of_session, rgb_embedding=rgb, depth_embedding=depth if plan["has_depth"] else None
        ),
    }


def _releases(rng, plans, titles):
    members = [{"release": NEW, **plan} for plan in plans] + [{"release": OLD, **p} for p in plans if p["in_old"]]
    players = [plan["session_id"] for plan in plans if plan["game"] == 0 and plan["is_kept"]][:2]
    references = [
        table("reference_windows", reference=name, trajectory="a.txt", is_metric=scaled, start_frame=at, **motion)
        for name, scaled in (("Handheld", True), ("House tours", False))
        for at, motion in [(90 * np.arange(200), _motion(rng, 200, 0.4))]
    ]
    pairs = [{"session_id": players[0], "partner_id": players[1], "offset_ms": 933.5}] if len(players) == 2 else []
    return {
        "releases": table("releases", release=[OLD, NEW], is_frozen=[True, False]),
        "release_members": table("release_members", members),
        "coop_pairs": table("coop_pairs", pairs),
        "reference_windows": pa.concat_tables(references),
    }


def _maps(rng, sources, plans, titles):
    title_centres, terrain_centres = rng.uniform(-10, 10, (titles, 3, 2)), rng.uniform(-7, 7, (len(TERRAINS), 2))
    title_centres = 0.8 * title_centres[:, :1] + 0.2 * title_centres
    parts = []
    for plan in (plan for plan in plans if "mapped" in plan):
        frame, terrain = plan["mapped"]
        on_map = title_centres[plan["game"], terrain % 3] + rng.normal(0, 0.45, (len(frame), 2))
        on_scene = terrain_centres[terrain] + rng.normal(0, 0.6, 2) + rng.normal(0, 0.5, (len(frame), 2))
        place = dict(zip(("map_x", "map_y", "scene_x", "scene_y"), (*on_map.T, *on_scene.T), strict=True))
        parts.append(
            table("coverage_points", session_id=plan["session_id"], frame=frame, in_against=plan["in_old"], **place)
        )
    points = pa.concat_tables(parts)
    scene, old = np.column_stack([points["scene_x"], points["scene_y"]]), np.array(points["in_against"])
    extent = np.column_stack([scene.min(0), scene.max(0)])
    edges = dict(zip(("scene_x_min", "scene_x_max", "scene_y_min", "scene_y_max"), extent.ravel(), strict=True))
    made = defaultdict(list)
    for release, against, chosen in ((NEW, OLD, np.ones_like(old)), (NEW, None, np.ones_like(old)), (OLD, None, old)):
        pair = {"release": release, "against": against}
        sizes = {"points": int(chosen.sum()), "draws": 20, "draw_size": int(old.sum())}
        made["coverage_maps"].append(table("coverage_maps", [pair | edges | sizes]))
        constants = pair | {"in_release": True} | ({} if against else {"in_against": False})
        made["coverage_points"].append(conform(SCHEMAS["coverage_points"], points.filter(chosen), **constants))
        for grid in (20, 40, 80):
            drawn = scene[chosen][rng.permutation(chosen.sum())[: old.sum()]]
            own, other = (np.histogram2d(*xy.T, grid, extent)[0] / len(xy) for xy in (drawn, scene[old]))
            x, y = np.nonzero(own + other if against else own)
            shares = {"share": own[x, y], "against_share": other[x, y] if against else None}
            made["coverage_cells"].append(
                table("coverage_cells", **pair, grid=grid, is_main_grid=grid == 40, cell_x=x, cell_y=y, **shares)
            )
    return {name: pa.concat_tables(tables) for name, tables in made.items()}


def _scores(rng, sampled):
    def ratio(peers):
        value, spread = rng.normal(1, 0.4), rng.uniform(0.03, 0.15)
        if peers < 2:
            return {"reason": "there is nothing to compare it with"}
        return {"ratio": value, "ratio_low": value - spread, "ratio_high": value + spread}

    rows = defaultdict(list)
    for release in (OLD, NEW):
        by_title = defaultdict(list)
        for plan in (plan for plan in sampled if release == NEW or plan["in_old"]):
            by_title[plan["title"]].append(plan)
        for title, plans in by_title.items():
            key = {"release": release, "title": title, "samples": sum(plan["samples"] for plan in plans)}
            for modality, score in (("rgb", 181.5), ("depth", 64.25))[: 1 + plans[0]["has_depth"]]:
                rows["title_contributions"] += [
                    key | {"modality": modality, "vendi_score": score} | ratio(len(by_title))
                ]
            rows["session_contributions"] += [key | plan | ratio(len(plans)) for plan in plans]
            rows["title_similarities"] += [
                key | {"other_title": other, "similarity": rng.uniform(0.6, 0.9)}
                for other in by_title
                if other != title
            ]
    return {name: table(name, listed) for name, listed in rows.items()}
