"""A home of any size, filled quickly: one tiny session a title goes through the real steps, and is then cloned.

    python -m tests.benchmarks.large_home 13000

A clone has its own source files, id, video hash and vectors. Its other rows are its original's.
"""

import hashlib
import io
import json
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock

from gamerec_platform.build.sessions import SessionSteps
from gamerec_platform.home.intake import register
from gamerec_platform.layouts.discovery import READER_VERSION, discover
from gamerec_platform.model import schemas
from gamerec_platform.steps.declaration import EMBEDDINGS, Effort
from gamerec_platform.steps.registry import output_names, session_steps
from gamerec_platform.steps.stored import embedding_matrix
from gamerec_platform.store.home import SETTINGS_FILE, Home
from gamerec_platform.store.outputs import MANIFEST, Result, as_parquet, fingerprint
from tests.benchmarks.workbench import FOLDER
from tests.panning import panning
from tests.recorder.screen_layouts import clip
from tests.steps.audit.homes import make_steps

TITLES = 20
VIDEO = "clip.mp4"
SPREAD = 0.4  # A clone's vector lies about this far from its original's.


@dataclass(frozen=True)
class LargeHome:
    source: Path
    home: Path


def session_id(number):
    """All have one length, so that one can take another's place in a file."""
    return f"tiny-{number:06}"


def record(source, number):
    """Record a session of six frames, and return its folder."""
    return clip(source, panning(session_id(number), f"Title {number % TITLES}", number, frames=6, size=(64, 36)))


def own_vectors(number, original):
    table = original[EMBEDDINGS].tables[EMBEDDINGS]
    vectors = embedding_matrix(table["rgb_embedding"])
    vectors = vectors + np.random.default_rng(number).normal(0, SPREAD / vectors.shape[1] ** 0.5, vectors.shape)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    column = pa.FixedSizeListArray.from_arrays(vectors.astype(np.float32).ravel(), vectors.shape[1])
    columns = {"frame": table["frame"], "rgb_embedding": column}
    return {
        EMBEDDINGS: Result({EMBEDDINGS: schemas.conform(schemas.EMBEDDINGS, columns, session_id=session_id(number))})
    }


def large_home(sessions, name="tiny", changes=own_vectors):
    """Return a home whose sessions are all done. The steps across sessions and the catalog wait for a `gamerec run`.

    `changes(number, original)` is given the original's results by output. It returns, by output, a `Result` with the
    tables and facts that the clone has instead. The home is kept under `name`, so give other changes another name.
    """
    folder = FOLDER / f"{name}-{sessions}"
    large, ready = LargeHome(folder / "source", folder / "home"), folder / "ready"
    versions = fingerprint(
        READER_VERSION, [each.version for step in session_steps().values() for each in step.products]
    )
    with FileLock(FOLDER / f".{folder.name}.lock"):
        if not ready.exists() or ready.read_text() != versions:
            shutil.rmtree(folder, ignore_errors=True)
            _fill(large, sessions, _originals(folder / "originals"), changes)
            ready.write_text(versions)
    return large


def _registered(source, path):
    path.mkdir(parents=True)
    (path / SETTINGS_FILE).write_text("[samples]\nat_least = 1")
    home = Home.for_run(path).establish()
    intake = register(home, discover([str(source)], home.settings, home.storage), "default")
    return (SessionSteps(home, intake.records[name], Effort(1)) for name in sorted(intake.records))


def _originals(folder):
    for number in range(TITLES):
        record(folder / "source", number)
    return [_Original(steps) for steps in _registered(folder / "source", folder / "home")]


def _fill(large, sessions, originals, changes):
    hashes = [originals[number % TITLES].clone_source(large.source, number) for number in range(sessions)]
    for number, steps in enumerate(_registered(large.source, large.home)):
        original = originals[number % TITLES]
        original.clone_outputs(steps, hashes[number], changes(number, original.results))
        assert not steps.missing()
        steps.update_ledger(steps.output("sync_audit").path)


class _Original:
    """Files are written directly, since a sync for each of a million would take an hour."""

    def __init__(self, steps):
        self.source, self.id = Path(steps.record.recording.root), steps.record.session_id.encode()
        make_steps(steps, EMBEDDINGS)
        self.outputs = {name: steps.output(name) for name in output_names()}
        self.results = {name: output.read(output.rows) for name, output in self.outputs.items()}
        self.video = (self.source / VIDEO).read_bytes()
        self.hash = hashlib.sha256(self.video).hexdigest().encode()
        self.naming = {
            (name, table): data
            for name, result in self.results.items()
            for table, rows in result.tables.items()
            if self.id in (data := _uncompressed(rows)) or self.hash in data
        }

    def clone_source(self, source, number):
        """Return the hash of the clone's video, which differs from the original in the encoder's note alone."""
        folder = shutil.copytree(self.source, source / session_id(number))
        video = self.video.replace(b"x264 - core", session_id(number).encode(), 1)
        assert video != self.video and len(video) == len(self.video)
        (folder / VIDEO).write_bytes(video)
        return hashlib.sha256(video).hexdigest().encode()

    def clone_outputs(self, steps, video_hash, changes):
        def renamed(data):
            return data.replace(self.id, steps.record.session_id.encode()).replace(self.hash, video_hash)

        for name, result in self.results.items():
            folder, change = Path(steps.output(name).folder.uri), changes.get(name, Result())
            folder.mkdir(parents=True)
            rows, sizes = result.rows | change.rows, {}
            for table in rows:
                file = folder / f"{table}.parquet"
                if table in change.tables:
                    file.write_bytes(as_parquet(change.tables[table]))
                elif (name, table) in self.naming:
                    file.write_bytes(renamed(self.naming[name, table]))
                else:
                    file.hardlink_to(self.outputs[name].file(table).uri)
                sizes[table] = file.stat().st_size
            facts = json.loads(renamed(json.dumps(result.facts).encode())) | change.facts
            (folder / MANIFEST).write_text(json.dumps({"rows": rows, "bytes": sizes, "facts": facts}, indent=1))


def _uncompressed(table):
    """Return Parquet in which an id or a hash can be replaced as bytes."""
    buffer = io.BytesIO()
    pq.write_table(table, buffer, compression="none", write_statistics=["session_id"])
    return buffer.getvalue()


if __name__ == "__main__":
    print(large_home(int(sys.argv[1])))
