"""The file and field names of the `engine` layout."""

from gamerec_platform.layouts import gamepads
from gamerec_platform.layouts.reading.fields import Field
from gamerec_platform.model.recording import Stream

MANIFEST, VIDEO, DEPTH = "session.json", "video/prehud.mp4", "depth/depth.hevc"
DEPTH_META, DEPTH_CONTRACT = "depth/depth_meta.jsonl", "depth/decode_contract.json"
WORLD, CAMERA, INPUT = "telemetry/world.json", "telemetry/camera.jsonl", "telemetry/input.jsonl"
SUPPLIER_FRAMES = "tables/frames.parquet"
SESSION_INDEX, FILE_INDEX = "metadata/sessions.parquet", "metadata/files.parquet"
STREAMS: dict[str, Stream] = {
    MANIFEST: "manifest",
    VIDEO: "video",
    "video/normals.mp4": "normals",
    DEPTH: "depth",
    DEPTH_META: "manifest",
    DEPTH_CONTRACT: "manifest",
    WORLD: "manifest",
    CAMERA: "pose",
    INPUT: "input",
    "telemetry/events.jsonl": "events",
    "telemetry/state.jsonl": "state",
}

SESSION_FIELDS = (
    Field("session_uuid", "text"),
    Field("game", "text"),
    Field("fps", "number"),
    Field("world", "any"),
    Field("alignment.rgb.frames", "index"),
    Field("files", "any"),
    Field("sync_status", "text"),
    Field("recorded_at", "any"),
    Field("non_trainable", "flag"),
)
FILE_FIELDS = (Field("size_bytes", "index"), Field("sha256", "text"))
WORLD_FIELDS = (Field("engine", "text"), Field("coordinate_system", "text"), Field("world_to_meters", "number"))
ENGINE_AXES = {"unreal": "lh_z_up", "unity": "lh_y_up", "godot": "RUB"}
CONTRACT_FIELDS = (
    Field("depth_transform", "text"),
    Field("near_plane_cm", "number"),
    Field("transform_constants.K", "number"),
    Field("transform_constants.far_plane_encode", "number"),
    Field("transform_constants.max_valid_code10", "index"),
    *(Field(f"intrinsics.{name}", "number") for name in ("fx", "fy", "cx", "cy")),
    *(Field(f"intrinsics.{name}", "index") for name in ("width", "height")),
    Field("alignment.video0_qpc", "number"),
    Field("alignment.qpc_frequency", "number"),
    Field("frame_accounting.alignment.missing_tick_ranges", "any"),
)
FIELD_OF_VIEW = Field("fov_horizontal_deg", "number")
DEPTH_META_FIELDS = (
    Field("depth_frame", "index", "always"),
    Field("timestamp", "number"),
    Field("near_plane_cm", "number"),
    FIELD_OF_VIEW,
)
CAMERA_FIELDS = (
    Field("frame", "index", "always"),
    Field("qpc", "number"),
    *(Field(name, "number", "somewhere") for name in ("px", "py", "pz", "yaw", "pitch")),
    Field("roll", "number"),
    FIELD_OF_VIEW,
)
INPUT_FIELDS = (
    Field("frame", "index", "always"),
    Field("qpc", "number"),
    Field("type", "text", "always"),
    Field("key", "text", "always", ("key_down", "key_up")),
    Field("button", "text", "always", ("mouse_down", "mouse_up")),
    Field("dx", "number", "always", ("mouse_move",)),
    Field("dy", "number", "always", ("mouse_move", "scroll")),
    Field("focused", "flag", "always", ("window_focus",)),
    Field("repeat", "flag"),
)
INPUT_TYPES = {
    **{name: name for name in ("key_down", "key_up", "mouse_move", "scroll")},
    "mouse_down": "button_down",
    "mouse_up": "button_up",
    "window_focus": "focus",
    **gamepads.EVENT_TYPES,
}
SUPPLIER_FRAME_FIELDS = (
    Field("frame", "index", "always"),
    Field("keys", "names"),
    Field("mouse_dx", "number"),
    Field("mouse_dy", "number"),
)
FRAME, START_FRAME = Field("frame", "index"), Field("start_frame", "index")
KIND, FIELD, VALUE = Field("kind", "text"), Field("field", "text"), Field("value", "any")
SESSION_INDEX_FIELDS = (Field("session_uuid", "text", "always"), Field("game", "text"))
FILE_INDEX_FIELDS = (Field("session_uuid", "text"), Field("path", "text", "always"), Field("size_bytes", "index"))

ALL_FIELDS = (
    *SESSION_FIELDS, *FILE_FIELDS, *WORLD_FIELDS, *CONTRACT_FIELDS, *DEPTH_META_FIELDS, *CAMERA_FIELDS, *INPUT_FIELDS,
    START_FRAME, KIND, FIELD, VALUE, *SESSION_INDEX_FIELDS, *FILE_INDEX_FIELDS, *gamepads.EVENT_FIELDS,
    *SUPPLIER_FRAME_FIELDS,
)  # fmt: skip
