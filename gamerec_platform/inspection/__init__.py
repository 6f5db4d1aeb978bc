"""One offline page with the evidence for a session's verdict. It shows every stream as it was delivered."""

from gamerec_platform.inspection.page import render_page
from gamerec_platform.inspection.preview import Preview, read_preview
from gamerec_platform.inspection.stretch import choose_stretch
from gamerec_platform.inspection.subject import Subject

__all__ = ["Preview", "Subject", "choose_stretch", "read_preview", "render_page"]
