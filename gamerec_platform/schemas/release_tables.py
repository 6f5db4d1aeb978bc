"""The tables that describe releases, and the measures taken across sessions."""

from gamerec_platform.schemas import FLAG, INT, REAL, TEXT, VECTOR, schema

RELEASES = schema(release=TEXT, is_frozen=FLAG, cut_from=TEXT, filter=TEXT, max_hours_a_title=REAL)

# Every session that was put in a release. Those that are not kept become its exclusions,
# and one that has no row in the recordings is still waiting for a step.
RELEASE_MEMBERS = schema(release=TEXT, session_id=TEXT)

COOP_PAIRS = schema(session_id=TEXT, partner_id=TEXT, offset_ms=REAL)

# What the measures below are taken from: the samples of a release that are embedded and not blank.
EMBEDDED_SAMPLES = schema(session_id=TEXT, title=TEXT, frame=INT, rgb_embedding=VECTOR, depth_embedding=VECTOR)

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
)
SESSION_CONTRIBUTIONS = schema(
    release=TEXT, title=TEXT, session_id=TEXT, samples=INT, ratio=REAL, ratio_low=REAL, ratio_high=REAL, reason=TEXT
)
# For each ordered pair of titles, the mean cosine from a frame of `title` to the nearest frame of `other_title`.
TITLE_SIMILARITIES = schema(release=TEXT, title=TEXT, other_title=TEXT, similarity=REAL)
# Each pair once, with session_id < other_session_id.
NEAR_DUPLICATES = schema(release=TEXT, session_id=TEXT, other_session_id=TEXT, matched_share=REAL, similarity=REAL)

REFERENCE_WINDOWS = schema(
    reference=TEXT,
    trajectory=TEXT,
    is_metric=FLAG,
    start_frame=INT,
    speed=REAL,
    angular_rate_dps=REAL,
    forward_speed=REAL,
    lateral_speed=REAL,
)
