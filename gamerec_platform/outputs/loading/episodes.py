"""Read a LeRobot export."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from gamerec_platform.media.images import decode_image
from gamerec_platform.outputs.export.lerobot.parts import DATA, DEPTH, EPISODES, FOLDERS, INFO, MASKS, PICTURE, VIDEO
from gamerec_platform.outputs.export.manifest import Manifest
from gamerec_platform.outputs.export.records import records_of_features
from gamerec_platform.outputs.loading.window import ExportFiles, Window, pictures_in

FEATURES = ("action", "observation.state", "look_deg", "named_actions", "scroll", "intrinsics", "duration_s")
BUFFER_BYTES = 1 << 16


class Episodes:
    def __init__(self, files: ExportFiles, manifest: Manifest, split: str | None) -> None:
        self._files, self._fps = files, manifest.options.fps
        self._sessions = {each.session_id: each for each in manifest.sessions}
        folders = [folder for folder in FOLDERS.values() if folder + INFO in manifest.files]
        declared = json.loads((files / (folders[0] + INFO)).read_bytes())["features"]
        self._masks = {name: mask for name, mask in MASKS.items() if mask in declared}
        self._names = {key: declared[key]["names"] for key in FEATURES if key in declared}
        self._names["source_frame"] = ["source_frame"]
        self._episodes = []
        for folder in folders:
            with files.blaming(name := folder + EPISODES):
                episodes = pq.ParquetFile(pa.BufferReader((files / name).read_bytes())).read().to_pylist()
            self._episodes += [row | {"folder": folder} for row in episodes if split in (None, row["split"])]
        self.lengths = np.array([episode["length"] for episode in self._episodes], int)

    def read(self, sample: int, rows: range) -> Window:
        episode, video = self._episodes[sample], f"videos/{PICTURE}"
        session, origin = self._sessions[episode["session_id"]], round(episode[f"{video}/from_timestamp"] * self._fps)
        rows = range(origin + rows.start, origin + rows.stop, rows.step)  # They now count within the episode's files.
        name = episode["folder"] + DATA.format(
            chunk_index=episode["data/chunk_index"], file_index=episode["data/file_index"]
        )
        with self._files.blaming(name), pq.ParquetFile(self._files.open(name, BUFFER_BYTES)) as file:
            ends = np.cumsum([file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)])
            first, last = np.searchsorted(ends, (rows.start, rows.stop - 1), side="right")
            table = file.read_row_groups(
                range(first, last + 1), [*self._names, *self._masks.values(), *([DEPTH] if session.depth else [])]
            )
        table = table.slice(rows.start - (ends[first - 1] if first else 0), rows.stop - rows.start)
        features = {key: (names, np.vstack(table[key].to_numpy())) for key, names in self._names.items()}
        for key, mask in self._masks.items():
            features[key][1][np.vstack(table[mask].to_numpy()) == 0] = np.nan
        codes = None
        if session.depth:
            codes = np.stack([decode_image(image["bytes"]) for image in table[DEPTH].to_pylist()[:: rows.step]])
        name = episode["folder"] + VIDEO.format(
            video_key=PICTURE, chunk_index=episode[f"{video}/chunk_index"], file_index=episode[f"{video}/file_index"]
        )
        with self._files.blaming(name):
            pictures = pictures_in(self._files.open(name, BUFFER_BYTES), rows, self._fps)
        return Window(session, episode.get("caption") or "", records_of_features(features), pictures, codes)
