"""`engine`: in-engine capture, one folder a session, with depth, pose and telemetry."""

from gamerec_platform.layouts.engine.fields import ALL_FIELDS
from gamerec_platform.layouts.engine.logs import read
from gamerec_platform.layouts.engine.manifest import find
from gamerec_platform.layouts.layout import Layout

LAYOUT = Layout("engine", ALL_FIELDS, find, read)
