"""The tables that the store's records and the settings give the catalog."""

import json
from typing import Any

import pyarrow as pa

from gamerec_platform.pipeline.snapshot import FinishedSession, Snapshot
from gamerec_platform.schemas.release_tables import COOP_PAIRS, RELEASE_MEMBERS, RELEASES
from gamerec_platform.schemas.session_tables import RECORDINGS

Rows = list[dict[str, Any]]
SCHEMAS = {"recordings": RECORDINGS, "releases": RELEASES, "release_members": RELEASE_MEMBERS, "coop_pairs": COOP_PAIRS}


def declared_rows(snapshot: Snapshot) -> dict[str, Rows]:
    releases = snapshot.releases.values()
    return {
        "recordings": [_recording_row(session) for session in snapshot.sessions.values()],
        "releases": [
            {"release": release.name, "is_frozen": release.pins is not None}
            | release.model_dump(include={"cut_from", "filter", "max_hours_a_title"})
            for release in releases
        ],
        "release_members": [
            {"release": release.name, "session_id": name} for release in releases for name in release.members
        ],
        "coop_pairs": [
            {"session_id": pair.sessions[0], "partner_id": pair.sessions[1], "offset_ms": pair.offset_ms}
            for pair in snapshot.settings.coop
        ],
    }


def as_tables(rows: dict[str, Rows]) -> dict[str, pa.Table]:
    return {name: pa.Table.from_pylist(rows[name], shape) for name, shape in SCHEMAS.items()}


def _recording_row(session: FinishedSession) -> dict[str, Any]:
    recording, settings = session.record.recording, session.record.settings
    as_declared = {
        "session_id",
        "layout",
        "claimed_sync_status",
        "production_certified",
        "run_stop_reason",
        "recorded_at",
        "engine",
    }
    delivery = (
        settings.delivery.model_dump(include={"licence", "supplier", "batch", "delete_by"}) if settings.delivery else {}
    )
    return (
        recording.model_dump(include=as_declared)
        | delivery
        | {
            "title": settings.title,
            "batch": delivery.get("batch") or recording.batch,
            "declared_title": recording.title,
            "source": recording.source,
            "size_bytes": recording.size_bytes,
            "segments": len(recording.present("video")),
            "supplier_session_id": recording.supplier_session_id or recording.session_id,
            "trainable": session.record.trainable,
            "has_normals": bool(recording.present("normals")),
            "depth_transform": recording.depth and recording.depth.transform,
            "near_plane_cm": recording.depth and recording.depth.near_plane_cm,
            "depth_declared_relative": settings.of_title.relative_depth,
            "frozen_depth_is_metric": session.frozen_depth_is_metric,
            "metadata": json.dumps(recording.metadata, ensure_ascii=False),
        }
    )
