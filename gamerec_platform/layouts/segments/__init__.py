"""`segments`: runs cut into 10-second videos, with Parquet tables for a whole delivery."""

from gamerec_platform.layouts.layout import Layout
from gamerec_platform.layouts.segments.fields import ALL_FIELDS
from gamerec_platform.layouts.segments.logs import read
from gamerec_platform.layouts.segments.manifest import find

LAYOUT = Layout("segments", ALL_FIELDS, find, read)
