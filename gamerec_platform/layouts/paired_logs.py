"""`clip` and `vpt` both lay NAME.jsonl beside NAME.mp4. Only the content tells them apart."""

from collections.abc import Iterator
from typing import Literal

from gamerec_platform.layouts.folders import Folder

HEAD_BYTES = 1 << 14
META_SUFFIX = ".meta.json"


def stems_of(folder: Folder, layout: Literal["clip", "vpt"]) -> Iterator[str]:
    if "paired_logs" not in folder.memo:
        stems = dict.fromkeys([*folder.stems(".jsonl"), *folder.stems(META_SUFFIX)])
        folder.memo["paired_logs"] = {stem: _layout_of(folder, stem) for stem in stems}
    return (stem for stem, found in folder.memo["paired_logs"].items() if found == layout)


def _layout_of(folder: Folder, stem: str) -> str | None:
    log = folder.file(f"{stem}.jsonl", "input")
    head = (folder.location / log.path).read_range(0, HEAD_BYTES).lower() if log.size_bytes else b""
    if (
        b'"isguiopen"' in head
        or b'"newkeys"' in head
        or (b'"keyboard"' in head and b'"keys_down"' not in head and b'"type"' not in head)
    ):
        return "vpt"
    return "clip" if b'"keys_down"' in head or folder.find(stem + META_SUFFIX) else None


def id_from_name(folder: Folder, stem: str) -> str:
    return folder.location.name if stem.lower() == "clip" else stem
