"""Pick, store and freeze a selection of clips."""

import numpy as np

from gamerec_platform.catalog.confinement import open_sealed
from gamerec_platform.model.errors import UsageError
from gamerec_platform.outputs.gate import TRAINING
from gamerec_platform.outputs.selection import ExportTerms, lifted_by, select_clips
from gamerec_platform.pipeline.snapshot import Snapshot
from gamerec_platform.steps.embedding.model import Model, load_model
from gamerec_platform.store.home import Home
from gamerec_platform.store.records import Rule, Selection

PIECES_A_CLIP = 5


def model_of(snapshot: Snapshot) -> Model:
    """The one that embedded the samples."""
    if not (embedded := next((session for session in snapshot.sessions.values() if session.is_embedded), None)):
        raise UsageError("no frame is embedded; use `gamerec run` without --no-embed first")
    return load_model(embedded.record.settings.embedding, snapshot.home.settings.compute.for_queries)


def piece_seconds(snapshot: Snapshot) -> float:
    """How long the pieces are that an export cuts a selection's clips into, unless it is told otherwise."""
    lengths_s = (session.record.settings.clips.max_s for session in snapshot.sessions.values())
    return min(lengths_s, default=snapshot.settings.clips.max_s) / PIECES_A_CLIP


def export_terms(snapshot: Snapshot, rule: Rule) -> ExportTerms:
    names, purpose = (each.record.session_id for each in snapshot.members(rule.release)), TRAINING - lifted_by(rule)
    refusals = {name: refusal for name in names if (refusal := snapshot.clearance(name, purpose).refusal)}
    return ExportTerms(refusals, piece_seconds(snapshot))


def make_selection(snapshot: Snapshot, name: str, rule: Rule) -> Selection:
    """The catalog must be up to date. On any error, nothing is stored."""
    home = snapshot.home
    home.release(rule.release)
    refuse_if_frozen(home, name)

    def embed_text(text: str) -> np.ndarray:
        return model_of(snapshot).embed_texts([text])[0]

    with open_sealed(home.catalog) as db:
        selection = select_clips(
            db, name, rule, export_terms(snapshot, rule), snapshot.settings.contribution, embed_text
        )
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
