"""The catalog's sources that come from the store's records, and from no step."""

import json
from typing import Any

import numpy as np
import pyarrow as pa

from gamerec_platform.build.snapshot import FinishedSession, Snapshot
from gamerec_platform.media.video import VIDEO_SUFFIXES
from gamerec_platform.model.labels import Label
from gamerec_platform.model.schemas import (
    COOP_PAIRS,
    EARLIER_FINDINGS,
    EARLIER_REVISIONS,
    LABELS,
    RECORDINGS,
    RELEASE_MEMBERS,
    RELEASES,
    SELECTION_CLIPS,
    SELECTIONS,
    conform,
)

Rows = list[dict[str, Any]]
SCHEMAS = {
    "recordings": RECORDINGS,
    "earlier_revisions": EARLIER_REVISIONS,
    "earlier_findings": EARLIER_FINDINGS,
    "releases": RELEASES,
    "release_members": RELEASE_MEMBERS,
    "coop_pairs": COOP_PAIRS,
    "selections": SELECTIONS,
    "labels": LABELS,
}


def declared_rows(snapshot: Snapshot) -> dict[str, Rows]:
    """Return them by source. One row of `selection_clips` holds all of a selection's clips, as columns."""
    releases = snapshot.releases.values()
    earlier = {name: session.earlier_revisions for name, session in snapshot.sessions.items()}
    revisions: Rows = [
        {"session_id": name, "revision": number} | each.model_dump()
        for name, own in earlier.items()
        for number, each in enumerate(own, start=1)
    ]
    return {
        "recordings": [
            _recording_row(session) | {"revision": len(earlier[name]) + 1}
            for name, session in snapshot.sessions.items()
        ],
        "earlier_revisions": revisions,
        "earlier_findings": [row | finding for row in revisions for finding in row["findings"]],
        "releases": [
            {"release": release.name, "is_frozen": release.pins is not None}
            | release.model_dump(include={"cut_from", "filter", "max_hours_a_title"})
            for release in releases
        ],
        "release_members": [
            {"release": release.name, "session_id": name} for release in releases for name in release.members
        ],
        "coop_pairs": [
            {"session_id": pair.sessions[0], "partner_id": pair.sessions[1], **pair.model_dump(exclude={"sessions"})}
            for pair in snapshot.settings.coop
        ],
        "labels": [_label_row(session, label) for session in snapshot.sessions.values() for label in session.labels],
        "selections": [
            {"selection": each.name, "release": each.rule.release}
            | {"rule": each.rule.model_dump_json(exclude={"release"}, exclude_defaults=True)}
            | each.model_dump(include={"is_frozen", "vendi", "random_vendi"})
            for each in snapshot.selections
        ],
        "selection_clips": [{"selection": each.name, "clips": dict(each.clips)} for each in snapshot.selections],
    }


def declared_tables(rows: dict[str, Rows]) -> dict[str, pa.Table]:
    clips = (
        conform(
            SELECTION_CLIPS,
            row["clips"] | {"rank": np.arange(len(row["clips"]["clip_id"])) + 1},
            selection=row["selection"],
        )
        for row in rows["selection_clips"]
    )
    tables = {name: pa.Table.from_pylist(rows[name], shape) for name, shape in SCHEMAS.items()}
    return tables | {"selection_clips": pa.concat_tables([SELECTION_CLIPS.empty_table(), *clips])}


def _label_row(session: FinishedSession, label: Label) -> dict[str, Any]:
    start_frame, end_frame = label.span_in(session.frames)
    return label.model_dump() | {
        "start_frame": start_frame,
        "end_frame": end_frame,
        "value": label.value or None,
        "note": label.note or None,
        "is_stale": not session.is_current(label),
    }


def _recording_row(session: FinishedSession) -> dict[str, Any]:
    recording, settings = session.record.recording, session.record.settings
    videos = recording.present("video")
    as_declared = {
        "session_id",
        "layout",
        "claimed_sync_status",
        "production_certified",
        "run_stop_reason",
        "recorded_at",
        "engine",
    }
    delivery = settings.delivery.model_dump(include={"licence", "supplier", "batch"}) if settings.delivery else {}
    return (
        recording.model_dump(include=as_declared)
        | delivery
        | {
            "title": settings.title,
            "batch": delivery.get("batch") or recording.batch,
            "declared_title": recording.title,
            "source": recording.source,
            "size_bytes": recording.size_bytes,
            "segments": sum(file.path.lower().endswith(VIDEO_SUFFIXES) for file in videos) or len(videos[:1]),
            "supplier_session_id": recording.supplier_session_id or recording.session_id,
            "trainable": session.record.trainable,
            "redistributable": session.record.restrictions.allows("redistributable"),
            "delete_by": session.record.restrictions.delete_by,
            "has_normals": bool(recording.present("normals")),
            "depth_transform": recording.depth and recording.depth.transform,
            "near_plane_cm": recording.depth and recording.depth.near_plane_cm,
            "depth_declared_relative": settings.of_title.relative_depth,
            "frozen_depth_is_metric": session.frozen_depth_is_metric,
            "metadata": json.dumps(recording.metadata, ensure_ascii=False),
        }
    )
