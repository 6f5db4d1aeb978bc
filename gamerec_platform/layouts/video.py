"""`video`: a video or a run of images, and nothing else. Any session has one, so it is read only if asked for."""

from collections import Counter
from collections.abc import Iterator

from gamerec_platform.layouts.folders import Folder, Layout
from gamerec_platform.layouts.mapped import layout as mapped
from gamerec_platform.layouts.mapped.patterns import is_timed, matching
from gamerec_platform.layouts.mapped.runs import USUAL_FPS, Run, likeliest_ticks, runs_in
from gamerec_platform.layouts.reading.fields import Renames
from gamerec_platform.media.stills import IMAGE_SUFFIXES
from gamerec_platform.media.video import VIDEO_SUFFIXES
from gamerec_platform.model.findings import Code, Finding
from gamerec_platform.model.mapping import Mapping, Picture
from gamerec_platform.model.recording import Logs, RecordingInfo


def find(folder: Folder, renames: Renames) -> Iterator[RecordingInfo]:
    stems = {name: name.rpartition(".")[0] for name in folder.files if name.lower().endswith(VIDEO_SUFFIXES)}
    counts = Counter(stems.values())
    for name, stem in stems.items():
        yield RecordingInfo(
            # Recorders number their files alike in every folder.
            session_id=f"{folder.location.name}.{stem if counts[stem] == 1 else name}",
            layout="video",
            root=folder.location.uri,
            anchor=name,
            title=folder.location.name,
            has_constant_rate=False,
            files=(folder.file(name, "video"),),
        )
    if not stems:  # Images beside a video are its thumbnails.
        yield from _runs_of_images(folder)


def _runs_of_images(folder: Folder) -> Iterator[RecordingInfo]:
    """The folder stands for the video, and so its parent for the title."""
    runs = runs_in(name for name in folder.files if name.lower().endswith(IMAGE_SUFFIXES))
    runs = {pattern: names for pattern, names in runs.items() if names[1:]}
    for pattern, names in runs.items():
        ticks = likeliest_ticks(Run.of(pattern, matching(pattern, names)))
        picture = Picture(path=pattern, fps=None if is_timed(pattern) else USUAL_FPS, ticks_per_s=ticks)
        anchor = names[0] if len(runs) > 1 else ""
        mapping = Mapping(id="{parent}.{folder}" + (anchor and f".{anchor}"), title="{parent}", picture=picture)
        words = f"Numbered images do not say their rate, so {USUAL_FPS} fps is assumed. A mapping can give another."
        assumed = [Finding("warning", Code.RATE_ASSUMED, words)] if picture.fps else []
        for found in mapped.find("video", mapping, folder, {}):
            assert isinstance(found, RecordingInfo)
            yield found.model_copy(update={"anchor": anchor, "findings": (*found.findings, *assumed)})


LAYOUT = Layout("video", (), find, lambda files, clock: Logs())
