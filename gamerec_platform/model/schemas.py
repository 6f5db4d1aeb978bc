"""The Arrow schema of every table that passes between steps. Frame ranges exclude their end."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

TEXT, INT, BIG, REAL, FLAG = pa.string(), pa.int32(), pa.int64(), pa.float64(), pa.bool_()
NAMES, VECTOR = pa.list_(TEXT), pa.list_(pa.float32())


def schema(**columns: pa.DataType) -> pa.Schema:
    return pa.schema(columns.items())


def conform(shape: pa.Schema, columns: pa.Table | Mapping[str, Any], **constants: Any) -> pa.Table:
    """A table of exactly `shape`: `constants` fill whole columns, and columns that are not given are null."""
    given = columns if isinstance(columns, pa.Table) else pa.table(dict(columns))
    # The members of one struct of nulls share their memory.
    nulls = pa.nulls(len(given), pa.struct(field for field in shape if field.name not in given.column_names))

    def column(field: pa.Field) -> pa.Array | pa.ChunkedArray:
        if field.name in constants:
            return pa.repeat(pa.scalar(constants[field.name], field.type), len(given))
        if field.name in given.column_names:
            return given[field.name].cast(field.type)
        return nulls.field(field.name)

    return pa.table([column(field) for field in shape], schema=shape)


# The tables that describe one session. Frame ranges include their start and exclude their end.
AUDITED_STREAMS = ("depth", "pose", "input")
KEPT = ("certified", "unverified", "partial")
PLAY, REST, MENU, UNCONTROLLED = "play", "rest", "menu", "uncontrolled"  # A frame's scene is one of these.
MARGIN = "margin"  # The cause of a span that a fault may reach, and in which it was not seen.
POSE_COLUMNS = ("pos_x", "pos_y", "pos_z", "yaw_deg", "pitch_deg", "roll_deg")
PAD_AXES = ("left_stick_x", "left_stick_y", "right_stick_x", "right_stick_y", "left_trigger", "right_trigger")
LOOK_COLUMNS = ("look_right_deg", "look_down_deg")
PAD_PRESSES = ("pad_buttons", "pad_buttons_down", "pad_buttons_up")

# What a recording declares and what the settings add: made from the store's records, for every session found.
RECORDINGS = schema(
    session_id=TEXT,
    title=TEXT,
    declared_title=TEXT,  # before aliases
    layout=TEXT,
    source=TEXT,
    size_bytes=BIG,
    segments=INT,
    supplier_session_id=TEXT,  # the same for all runs or files of one play; else the session's id
    claimed_sync_status=TEXT,
    production_certified=FLAG,
    run_stop_reason=TEXT,
    trainable=FLAG,
    redistributable=FLAG,
    licence=TEXT,
    supplier=TEXT,
    batch=TEXT,
    delete_by=pa.date32(),
    recorded_at=pa.timestamp("us"),  # UTC
    engine=TEXT,
    has_normals=FLAG,
    depth_transform=INT,
    near_plane_cm=REAL,
    depth_declared_relative=FLAG,  # by gamerec.toml
    frozen_depth_is_metric=FLAG,  # null, except in a frozen release, where it overrides the rule across sessions
    metadata=TEXT,  # JSON
    revision=INT,
)
EARLIER_REVISIONS = schema(session_id=TEXT, revision=INT, source=TEXT, verdict=TEXT, duration_s=REAL, kept_s=REAL)

# One row for every session, whatever its verdict.
AUDITS = schema(
    session_id=TEXT,
    sync_status=TEXT,
    audit_mode=TEXT,  # full or quick
    fps=REAL,
    frames=INT,
    duration_s=REAL,
    width=INT,
    height=INT,
    has_depth=FLAG,
    has_pose=FLAG,
    has_input=FLAG,
    has_audio=FLAG,
    depth_lag_frames=INT,  # what is left after any repair
    pose_lag_frames=INT,
    input_lag_frames=INT,
    depth_measured_share=REAL,
    pose_measured_share=REAL,
    input_measured_share=REAL,
    repaired=FLAG,
    depth_shift_frames=INT,  # the lag that a repair removed; 0 without one
    pose_shift_frames=INT,
    input_shift_frames=INT,
    depth_has_scale=FLAG,  # metric by the session's own files, before the rule across sessions; null without depth
    pose_is_metric=FLAG,  # null without pose
    source_axes=TEXT,
    fx=REAL,  # in pixels of the picture
    fy=REAL,
    cx=REAL,
    cy=REAL,
    audit_version=INT,  # null before version 3
    aligned_s=REAL,  # outside every misaligned span
    depth_was_scaled=FLAG,  # a repair made it metric, by the pose
    geometry_status=TEXT,
    geometry_cause=TEXT,
    declared_duplicate_frames=INT,
    measured_duplicate_frames=INT,
    proved_s=REAL,  # null before version 4, and after a quick audit
)
STREAM_VERDICTS = schema(session_id=TEXT, stream=TEXT, status=TEXT, lag_frames=INT, measured_share=REAL)
SYNC_SPANS = schema(
    session_id=TEXT, stream=TEXT, start_frame=INT, end_frame=INT, status=TEXT, lag_frames=INT, cause=TEXT
)
GEOMETRY = schema(
    session_id=TEXT,
    status=TEXT,
    cause=TEXT,
    reprojection_px=REAL,
    focal_ratio=REAL,
    focal_ratio_error=REAL,
    focal_px=REAL,
    depth_scale=REAL,
    depth_scale_error=REAL,
)
# Each thing that a repair undid, besides a constant lag.
CORRECTIONS = schema(
    session_id=TEXT, stream=TEXT, cause=TEXT, start_frame=INT, end_frame=INT, shift_frames=INT, factor=REAL
)

FINDINGS = schema(session_id=TEXT, severity=TEXT, code=TEXT, message=TEXT, start_frame=INT, end_frame=INT)
EARLIER_FINDINGS = FINDINGS.append(pa.field("revision", INT))
SYNC_WINDOWS = schema(session_id=TEXT, stream=TEXT, start_frame=INT, end_frame=INT, lag_frames=INT, confidence=REAL)

# stream: video, depth, audio, normals, rendition, input, pose, events, state, telemetry, manifest or other.
FILES = schema(session_id=TEXT, path=TEXT, stream=TEXT, size_bytes=BIG, sha256=TEXT)

# The tables below exist for kept sessions only.

FRAMES = schema(
    session_id=TEXT,
    frame=INT,
    t_s=REAL,
    duration_s=REAL,  # to the next frame
    keys=NAMES,
    keys_down=NAMES,
    keys_up=NAMES,
    keys_mask=pa.uint64(),
    buttons=NAMES,
    buttons_down=NAMES,
    buttons_up=NAMES,
    actions=NAMES,  # null without input, or without any bindings
    mouse_dx=REAL,
    mouse_dy=REAL,
    scroll=REAL,
    **dict.fromkeys(POSE_COLUMNS, REAL),  # roll is positive when the right side dips
    is_duplicate=FLAG,  # the picture repeats the frame before
    is_black=FLAG,
    is_idle=FLAG,  # inside a stretch with a still picture and no input
    is_unfocused=FLAG,  # the game lacked the focus for some of this frame's interval
    follows_pause=FLAG,  # time is missing just before this frame: a gap between segments or a suspected pause
    state=TEXT,  # JSON: the latest value of each game state field
    event_kinds=NAMES,
    is_damaged=FLAG,  # the decoder concealed or lost this picture or its depth, or one that it is made from
    is_aligned=FLAG,
    is_zoomed=FLAG,
    **dict.fromkeys(PAD_AXES, REAL),
    **dict.fromkeys(PAD_PRESSES, NAMES),
    focal_scale=REAL,  # this frame's declared focal length over the session's, where it changes
    is_menu=FLAG,
    is_typing=FLAG,
    scene=TEXT,
    is_proved=FLAG,
)

# The types: key_, button_ and pad_ with down or up; pad_axis, mouse_move, scroll, focus_lost and focus_gained.
INPUT_EVENTS = schema(session_id=TEXT, frame=INT, t_s=REAL, type=TEXT, key=TEXT, dx=REAL, dy=REAL, repeat=FLAG)

# Telemetry tables begin with these columns and go on with whatever fields their source has.
GAME_EVENTS = schema(session_id=TEXT, frame=INT, kind=TEXT)
GAME_STATE = schema(session_id=TEXT, frame=INT, field=TEXT, value=REAL, value_text=TEXT)
TELEMETRY = schema(session_id=TEXT, frame=INT)
TELEMETRY_PREFIX = "telemetry_"  # then the file's stem in lower-case letters, digits and underscores

ACTION_SPANS = schema(session_id=TEXT, start_frame=INT, end_frame=INT, start_s=REAL, duration_s=REAL, actions=NAMES)
KEY_BINDINGS = schema(session_id=TEXT, key=TEXT, action=TEXT)

# Speeds are in the units of the session's pose. SQL turns them into metres and classes.
MOTION_WINDOWS = schema(
    session_id=TEXT,
    start_frame=INT,
    end_frame=INT,
    speed=REAL,
    angular_rate_dps=REAL,
    forward_speed=REAL,  # mean velocity along the camera's view; negative is backward
    lateral_speed=REAL,  # size of the mean velocity across the view
    seems_moving=FLAG,  # set where the window is estimated from the picture. Its two velocities then have no unit
    # The rest say where the camera went. They are null before version 4, and an estimate has only the first.
    net_turn_dps=REAL,  # the angular rate that is left once turns to and fro have cancelled
    turn_right_dps=REAL,  # its parts about the camera's own axes; the third is roll
    turn_up_dps=REAL,
    net_speed=REAL,  # the speed that is left once steps to and fro have cancelled
    right_speed=REAL,  # the two parts of `lateral_speed`
    up_speed=REAL,
)

# The camera's turn for one count of the mouse, and the turn that each row of the input commands.
LOOK_GAINS = schema(
    session_id=TEXT, deg_per_count_x=REAL, deg_per_count_x_error=REAL, deg_per_count_y=REAL, deg_per_count_y_error=REAL
)
LOOK = schema(**dict.fromkeys(LOOK_COLUMNS, pa.float32()))

# The tables below exist for kept, trainable sessions only.

SAMPLES = schema(session_id=TEXT, frame=INT, t_s=REAL, is_blank=FLAG, depth_median=REAL)  # by its own constants
SAMPLE_IMAGES = schema(session_id=TEXT, frame=INT, rgb_jpeg=pa.binary(), depth_png=pa.binary())  # depth drawn in grey
EMBEDDINGS = schema(session_id=TEXT, frame=INT, rgb_embedding=VECTOR, depth_embedding=VECTOR)
CLIP_SPANS = schema(
    session_id=TEXT,
    start_frame=INT,
    end_frame=INT,
    start_s=REAL,
    duration_s=REAL,
    stretch=INT,  # the same for clips that follow each other without a break
    is_aligned=FLAG,
    **dict.fromkeys(("idle_share", "menu_share", "typing_share", "brightness"), REAL),
    **dict.fromkeys(("actions", "inputs", "game_events"), NAMES),
    barred_for=NAMES,
)
PADDING_SPANS = schema(session_id=TEXT, kind=TEXT, start_s=REAL, end_s=REAL)
TRACE_RATE, TRACE_UNIT = 30, 32  # A trace has so many ticks a second, and a usual change is stored as this number.
FOOTAGE_TRACES = schema(
    session_id=TEXT,
    second=INT,
    trace=pa.list_(pa.int8()),  # Each tick of the second has five values in a row.
    mark_tick=INT,  # From the session's start; null where the second has no mark.
    mark_code=pa.uint64(),  # Marks are looked up by this, and a second code then weeds out what is alike by chance.
    mark_check=pa.uint64(),
)


# The tables that describe releases, and the measures taken across sessions.
RELEASES = schema(release=TEXT, is_frozen=FLAG, cut_from=TEXT, filter=TEXT, max_hours_a_title=REAL)

# Every session that was put in a release. Those that are not kept become its exclusions,
# and one that has no row in the recordings is still waiting for a step.
RELEASE_MEMBERS = schema(release=TEXT, session_id=TEXT)

SELECTIONS = schema(selection=TEXT, release=TEXT, rule=TEXT, is_frozen=FLAG, vendi=REAL, random_vendi=REAL)
SELECTION_CLIPS = schema(
    selection=TEXT, clip_id=TEXT, rank=INT, session_id=TEXT, start_frame=INT, end_frame=INT, duration_s=REAL
)

LABELS = schema(
    **dict.fromkeys(("label_id", "session_id", "kind", "value", "note", "author", "source"), TEXT),
    start_frame=INT,
    end_frame=INT,
    created_at=pa.timestamp("us"),
    is_stale=FLAG,
)

COOP_PAIRS = schema(session_id=TEXT, partner_id=TEXT, offset_ms=REAL, declared_sees_share=REAL)

# What the measures below are taken from: the samples of a release that are embedded and not blank.
EMBEDDED_SAMPLES = schema(
    session_id=TEXT,
    title=TEXT,
    frame=INT,
    stands_for_s=REAL,  # its share of the session's kept seconds
    rgb_embedding=VECTOR,
    depth_embedding=VECTOR,
)

TERRAIN_PROMPTS = schema(terrain=TEXT, prompt=TEXT, embedding=VECTOR)

# `against` is null for a release on its own. `reason` says why there is no map, and is null when there is one.
COVERAGE_MAPS = schema(
    release=TEXT,
    against=TEXT,
    points=INT,
    draws=INT,
    draw_size=INT,
    scene_x_min=REAL,  # the extent that the grids divide
    scene_x_max=REAL,
    scene_y_min=REAL,
    scene_y_max=REAL,
    reason=TEXT,
    placed_points=INT,
    spacing_s=REAL,
)
COVERAGE_POINTS = schema(
    release=TEXT,
    against=TEXT,
    session_id=TEXT,
    frame=INT,
    in_release=FLAG,
    in_against=FLAG,
    map_x=REAL,
    map_y=REAL,
    scene_x=REAL,
    scene_y=REAL,
)
# Occupied cells at three grid sizes: half the setting, the setting (`is_main_grid`) and double.
COVERAGE_CELLS = schema(
    release=TEXT,
    against=TEXT,
    grid=INT,
    is_main_grid=FLAG,
    cell_x=INT,
    cell_y=INT,
    share=REAL,
    against_share=REAL,  # null for a release on its own
)

TITLE_CONTRIBUTIONS = schema(
    release=TEXT,
    title=TEXT,
    modality=TEXT,
    samples=INT,
    vendi_score=REAL,  # of the whole release
    ratio=REAL,
    ratio_low=REAL,
    ratio_high=REAL,
    reason=TEXT,  # why the ratio is null
    spacing_s=REAL,  # of footage for each drawn frame
)
SESSION_CONTRIBUTIONS = schema(
    release=TEXT, title=TEXT, session_id=TEXT, samples=INT, ratio=REAL, ratio_low=REAL, ratio_high=REAL, reason=TEXT
)
# For each ordered pair of titles, the mean cosine from a frame of `title` to the nearest frame of `other_title`.
TITLE_SIMILARITIES = schema(release=TEXT, title=TEXT, other_title=TEXT, similarity=REAL)

REFERENCE_WINDOWS = schema(
    reference=TEXT,
    trajectory=TEXT,
    is_metric=FLAG,
    start_frame=INT,
    speed=REAL,
    angular_rate_dps=REAL,
    forward_speed=REAL,
    lateral_speed=REAL,
    net_speed=REAL,
    net_turn_dps=REAL,
)
