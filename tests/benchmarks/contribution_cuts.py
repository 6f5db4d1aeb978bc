"""Score each title as recorded and cut into pieces of 5 s: python -m tests.benchmarks.contribution_cuts FOLDER...

The folders hold sessions in the `engine` layout. Exits 1 if a ratio leaves the interval that it has as recorded.
"""

import argparse
import sys
from pathlib import Path

import av
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from tabulate import tabulate

from gamerec_platform import find_recordings
from gamerec_platform.media.samples import model_sample
from gamerec_platform.model.settings import ContributionSettings, EmbeddingSettings, SampleSettings
from gamerec_platform.steps.embedding.model import load_model
from gamerec_platform.steps.release.contributions import title_contributions
from gamerec_platform.steps.scan.job import sample_frames
from tests.embedded import as_samples, session

PIECE_S = 5
COLUMNS = ("ratio", "ratio_low", "ratio_high")


def embedded(video: Path, frames: np.ndarray) -> np.ndarray:
    wanted = set(frames.tolist())
    with av.open(str(video)) as file:
        pngs = [model_sample(picture) for frame, picture in enumerate(file.decode(video=0)) if frame in wanted]
    return load_model(EmbeddingSettings()).embed_images(pngs)


def sampled(folder: Path, title: str, piece_s: float | None = None) -> pa.Table:
    """Return the EMBEDDED_SAMPLES that a session would have, whole or with each piece as a session of its own."""
    video = folder / "video/prehud.mp4"
    with av.open(str(video)) as file:
        frames, fps = file.streams.video[0].frames, float(file.streams.video[0].average_rate)
    pieces = np.split(np.arange(frames), np.arange(0, frames, round(piece_s * fps) if piece_s else frames)[1:])
    taken = [piece[sample_frames(len(piece), fps, SampleSettings())] for piece in pieces]
    vectors = np.split(embedded(video, np.concatenate(taken)), np.cumsum([len(own) for own in taken])[:-1])
    return pa.concat_tables(
        session(f"{folder.name}-{place:04}", title, looks, frames=own, stands_for_s=len(piece) / fps / len(own))
        for place, (piece, own, looks) in enumerate(zip(pieces, taken, vectors, strict=True))
    )


def appearance(samples: pa.Table) -> dict[str, dict]:
    rows = title_contributions(as_samples(samples), ContributionSettings(), SampleSettings())
    return {row["title"]: row for row in rows if row["modality"] == "rgb"}


def with_pieces(whole: pa.Table, pieces: pa.Table, title: str) -> pa.Table:
    is_own = pc.field("title") == title
    return pa.concat_tables([whole.filter(~is_own), pieces.filter(is_own)])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    found = [each for folder in parser.parse_args().folders for each in find_recordings(folder)]
    whole, pieces = (
        pa.concat_tables(sampled(Path(each.source), each.title, piece_s) for each in found)
        for piece_s in (None, PIECE_S)
    )
    rows = [
        [title, *map(row.get, COLUMNS), appearance(with_pieces(whole, pieces, title))[title].get("ratio")]
        for title, row in appearance(whole).items()
    ]
    print(tabulate(rows, ("title", "as recorded", "from", "to", "in pieces"), "github", floatfmt=".2f"))
    is_kept = [
        cut is None if ratio is None else cut is not None and low <= cut <= high for _, ratio, low, high, cut in rows
    ]
    return 0 if all(is_kept) else 1


if __name__ == "__main__":
    sys.exit(main())
