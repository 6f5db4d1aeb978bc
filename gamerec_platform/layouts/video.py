"""`video`: a video and nothing else. Any session has one, so this layout is read only where it is asked for."""

from collections import Counter
from collections.abc import Iterator

from gamerec_platform.layouts.folders import Folder, Layout
from gamerec_platform.layouts.reading.fields import Renames
from gamerec_platform.media.video import VIDEO_SUFFIXES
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


LAYOUT = Layout("video", (), find, lambda files, clock: Logs())
