"""Read an export as a training run would."""

import hashlib
import io
import json
from dataclasses import dataclass

import av
import numpy as np
import webdataset

from gamerec_platform.media.images import plane


@dataclass
class Sample:
    about: dict
    video: bytes
    codes: np.ndarray | None

    @property
    def rows(self):
        return self.about["rows"]

    @property
    def pictures(self):
        return decode(io.BytesIO(self.video))


def decode(file):
    with av.open(file) as video:
        return np.stack([frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)])


def source_codes(session_folder):
    with av.open(session_folder / "depth" / "depth.hevc") as video:
        return np.stack([plane(frame, np.uint16) for frame in video.decode(video=0)])


def samples(out, session_id=None):
    shards = sorted(map(str, out.glob("*/*.tar")))
    found = (
        Sample(each["json"], each["mp4"], each["depth.npz"]["codes"] if "depth.npz" in each else None)
        for each in webdataset.WebDataset(shards, shardshuffle=False).decode()
    )
    return [sample for sample in found if session_id in (None, sample.about["session_id"])]


def manifest(out):
    return json.loads((out / "manifest.json").read_text())


def digests(out):
    files = (path for path in out.rglob("*") if path.is_file())
    return {path.relative_to(out).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest() for path in files}


def expected_action(rows, names):
    """LeRobot's action vectors, by the meaning of their names, from rows in the form of the `frames` table."""
    lists = {"key_held": "keys", "button_held": "buttons", "key_pressed": "keys_down", "button_pressed": "buttons_down"}
    columns = []
    for kind, _, key in (name.partition(".") for name in names):
        columns.append([None if each is None else key in each for each in rows[lists[kind]]] if key else rows[kind])
    return np.array(columns, np.float32).T
