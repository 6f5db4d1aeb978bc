"""The search for chat as a step. It stores places, and never a word of what it has read."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from gamerec_platform.model.schemas import FLAG, INT, REAL, TEXT, schema
from gamerec_platform.steps.declaration import CHAT_PLACES, Member, ReleaseInputs, Step
from gamerec_platform.steps.release.chat.frames import chosen_frames, has_its_video, pictures_of
from gamerec_platform.steps.release.chat.places import find_places
from gamerec_platform.steps.release.chat.reader import Line, load_reader
from gamerec_platform.steps.stored import KEYFRAME_INDEX
from gamerec_platform.store.outputs import Result, fingerprint
from gamerec_platform.store.storage import Storage

VERSION = 1
NEEDS = (KEYFRAME_INDEX, "frame_tables", "frame_samples")  # A session that is not trainable has no samples.
MOST_THREADS = 8  # Each takes some hundred megabytes.
TITLES = schema(
    title=TEXT,
    basis=TEXT,  # A fingerprint of all that the row was made from.
    frames_read=INT,
    sessions_without_video=INT,
    rectangles=pa.list_(pa.list_(REAL)),
    is_whole=FLAG,
)


def _run(inputs: ReleaseInputs) -> Result:
    """A title that has not changed since an earlier output of the release is not read again."""
    known = {row["basis"]: row for output in inputs.earlier() for row in output.table("titles").to_pylist()}
    by_title, rows = defaultdict(list), []
    for member in inputs.members:
        by_title[member.record.settings.title].append(member)
    gone = set(_gone(inputs))
    for title, members in sorted(by_title.items()):
        without_video = [member.record.session_id in gone for member in members]
        sources = VERSION, title, [[member.outputs[name].path for name in NEEDS] for member in members]
        with_every_video, basis = fingerprint(sources, [False] * len(members)), fingerprint(sources, without_video)
        row = known.get(with_every_video) or known.get(basis)
        rows.append(row or {"title": title, "basis": basis} | _read_title(members, without_video, inputs.storage))
    return Result({"titles": pa.Table.from_pylist(rows, TITLES)})


def _read_title(members: Sequence[Member], without_video: Sequence[bool], storage: Storage) -> dict[str, Any]:
    chosen = chosen_frames(members, without_video)
    sessions = zip(members, (each.frames for each in chosen), without_video, strict=True)
    lines = _lines_of(picture for session in sessions for picture in pictures_of(*session, storage))
    places = find_places(lines, np.flatnonzero(np.concatenate([each.is_near_typing for each in chosen])))
    return {
        "frames_read": len(lines),
        "sessions_without_video": sum(without_video),
        "rectangles": places.rectangles,
        "is_whole": places.is_whole,
    }


def _lines_of(pictures: Iterator[np.ndarray]) -> list[list[Line]]:
    """Only a few pictures are held at a time."""
    lines: list[list[Line]] = []
    threads = min(os.cpu_count() or 1, MOST_THREADS)
    with ThreadPoolExecutor(threads) as pool:
        while few := list(islice(pictures, 2 * threads)):
            lines += pool.map(load_reader().lines_in, few)
    return lines


def _gone(inputs: ReleaseInputs) -> list[str]:
    return [member.record.session_id for member in inputs.members if not has_its_video(member, inputs.storage)]


STEP = Step[ReleaseInputs](
    name=CHAT_PLACES,
    version=VERSION,
    description="Where lines of text come and go in each title's pictures. Cards and publications blank those places.",
    scope="release",
    needs=NEEDS,
    settings=lambda _: (),
    is_routine=False,
    gone_sources=_gone,
    run=_run,
    previews=lambda output: {"preview": output.table("titles").drop_columns("basis")},
)
