"""Pick, store and freeze a selection of clips."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from gamerec_platform.build.catalog import CatalogStep
from gamerec_platform.build.snapshot import Snapshot
from gamerec_platform.catalog.confinement import open_sealed
from gamerec_platform.model.errors import UsageError
from gamerec_platform.model.labels import Decisions
from gamerec_platform.outputs.gate import TRAINING, Gate
from gamerec_platform.outputs.selection.picking import ExportTerms, lifted_by, select_clips
from gamerec_platform.steps.declaration import EMBEDDINGS
from gamerec_platform.steps.embedding.model import Model, load_model
from gamerec_platform.store.home import Home
from gamerec_platform.store.records import Rule, Selection

PIECES_A_CLIP = 5


def model_of(snapshot: Snapshot) -> Model:
    """Return the model that embedded the samples."""
    if not (embedded := next((session for session in snapshot.sessions.values() if session.has(EMBEDDINGS)), None)):
        raise UsageError("no frame is embedded; use `gamerec run` without --no-embed first")
    return load_model(embedded.record.settings.embedding, snapshot.home.settings.compute.for_queries)


def piece_seconds(snapshot: Snapshot) -> float:
    """Return how long the pieces are that an export cuts a selection's clips into, unless it is told otherwise."""
    lengths_s = (session.record.settings.clips.max_s for session in snapshot.sessions.values())
    return min(lengths_s, default=snapshot.settings.clips.max_s) / PIECES_A_CLIP


def export_terms(snapshot: Snapshot, rule: Rule) -> ExportTerms:
    names, purpose = (each.record.session_id for each in snapshot.members(rule.release)), TRAINING - lifted_by(rule)
    gate = Gate(snapshot)
    # An acceptance lifts a refusal only for its own clips, which the picking looks at.
    clearances = {name: replace(gate.clearance(name, purpose), decisions=Decisions()) for name in names}
    refusals = {name: clearance.refusal for name, clearance in clearances.items() if clearance.refusal}
    return ExportTerms(refusals, piece_seconds(snapshot))


def make_selection(snapshot: Snapshot, name: str, given: Rule) -> Selection:
    """Pick and store it. A stored selection keeps its release unless that is given, and its rule if nothing is."""
    home, rule = snapshot.home, given
    if (stored := home.selections.get(name)) and not given.model_fields_set:
        rule = stored.rule
    elif stored and "release" not in given.model_fields_set:
        rule = given.model_copy(update={"release": stored.rule.release})
    home.release(rule.release)
    refuse_if_frozen(home, name)
    if stored and stored.rule.listed and not given.model_fields_set:
        # A person chose these spans, and their ids name other spans, or none, once `clips.max_s` changes.
        sessions = snapshot.sessions
        if all(each in sessions and sessions[each].footage == own for each, own in stored.footage.items()):
            return stored

    def embed_text(text: str) -> np.ndarray:
        return model_of(snapshot).embed_texts([text])[0]

    def read(session_id: str, columns: list[str]) -> pa.Table:
        with pq.ParquetFile(catalog.local(snapshot.sessions[session_id].outputs[EMBEDDINGS], EMBEDDINGS)) as file:
            return file.read(columns, use_threads=False)

    catalog = CatalogStep(snapshot)
    with open_sealed(catalog.required()) as db:
        terms = export_terms(snapshot, rule)
        selection = select_clips(db, name, rule, terms, snapshot.settings.contribution, embed_text, read)
    footage = {each: snapshot.sessions[each].footage for each in dict.fromkeys(selection.clips.session_id)}
    with home.lock("records"):
        refuse_if_frozen(home, name)
        home.selections.put(name, selection := selection.model_copy(update={"footage": footage}))
    return selection


def refuse_if_frozen(home: Home, name: str) -> None:
    if (known := home.selections.get(name)) and known.is_frozen:
        raise UsageError(f"the selection {name!r} is frozen, and cannot be picked again; choose another name")


def freeze_selection(home: Home, name: str) -> None:
    with home.lock("records"):
        home.selections.put(name, home.selection(name).model_copy(update={"is_frozen": True}))
