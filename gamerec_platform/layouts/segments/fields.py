"""The file and field names of the `segments` layout."""

from gamerec_platform.layouts import gamepads
from gamerec_platform.layouts.reading.fields import Field

SEGMENTS, FRAMES, EVENTS = "data/segments.parquet", "data/frames.parquet", "data/events.parquet"
DECLARATIONS = "metadata/sessions/"

KEY = tuple(Field(name, "text", "always") for name in ("session_id", "run_id", "segment_id"))
SEGMENT_FIELDS = (
    *KEY,
    Field("segment_index", "index", "always"),
    Field("video_path", "text", "always"),
    Field("video_bytes", "index"),
    Field("video_sha256", "text"),
    Field("num_frames", "index"),
    Field("num_events", "index"),
    Field("fps", "number"),
    Field("game_id", "text"),
    Field("qpc_frequency", "index", "always"),
    Field("run_t_us", "index"),
    Field("non_trainable", "flag"),
    Field("production_certified", "flag"),
    Field("run_stop_reason", "text"),
    Field("batch", "text"),
    Field("batch_id", "text"),
    Field("recorded_at", "text"),
    Field("audio_path", "text"),
    Field("audio_bytes", "index"),
    Field("audio_sha256", "text"),
    Field("audio_frames", "index"),
)
FRAME_FIELDS = (
    *KEY,
    Field("frame", "index", "always"),
    Field("output_qpc_start", "index", "always"),
    Field("output_qpc_end", "index", "always"),
    Field("keys", "names"),
    Field("actions", "names"),
    Field("pointer_dx", "number"),
    Field("pointer_dy", "number"),
    Field("duplicate", "flag"),
)
BINDING_FIELDS = (*KEY, Field("keys", "names"), Field("actions", "names"))
EVENT_FIELDS = (
    *KEY,
    Field("seq", "index"),
    Field("qpc", "index", "always"),
    Field("type", "text", "always"),
    Field("vk", "index", "somewhere"),
    Field("dx", "number", "somewhere"),
    Field("dy", "number", "somewhere"),
    Field("delta", "number"),
    Field("horizontal", "flag"),
    Field("absolute", "flag"),
    Field("repeat", "flag"),
    *gamepads.EVENT_FIELDS,
)
DELTA_A_NOTCH = 120
EVENT_TYPES = {
    **{name: name for name in ("key_down", "key_up", "mouse_move")},
    "mouse_down": "button_down",
    "mouse_up": "button_up",
    "wheel": "scroll",
    **gamepads.EVENT_TYPES,
}
DECLARATION_FIELDS = (
    Field("session_id", "text"),
    Field("game_id", "text"),
    Field("num_segments", "index"),
    Field("runs", "any"),
    Field("recorded_at", "any"),
)
RUN_FIELDS = (Field("run_id", "text", "always"), Field("num_segments", "index", "always"))

ALL_FIELDS = (*SEGMENT_FIELDS, *FRAME_FIELDS, *EVENT_FIELDS, *DECLARATION_FIELDS, *RUN_FIELDS)
