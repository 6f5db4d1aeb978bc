"""Export one session, all or nothing."""

from collections.abc import Callable, Iterator

from gamerec_platform.export import lerobot, webdataset
from gamerec_platform.export.clips import SessionClips
from gamerec_platform.export.folder import ExportFolder, Receipt
from gamerec_platform.export.plan import Clip, Plan, PlannedSession
from gamerec_platform.export.unchanged import unchanged

PART_S = 240  # of clips in one shard or video file
PART_WRITERS = {"webdataset": webdataset.write_part, "lerobot": lerobot.write_part}


def export_session(
    folder: ExportFolder, plan: Plan, session: PlannedSession, threads: int, on_frames: Callable[[int], None]
) -> Receipt:
    def reported(clips: list[Clip]) -> Iterator[Clip]:
        for clip in clips:
            yield clip
            on_frames(clip.end_frame - clip.first_frame)

    clips_a_part = max(1, PART_S * plan.options.fps // plan.options.clip_rows)
    with folder.draft(str(session.number)) as draft:
        with unchanged(session.source), SessionClips(plan, session, threads) as footage:
            clips = footage.cut()
            parts = [clips[first : first + clips_a_part] for first in range(0, len(clips), clips_a_part)]
            for part, own in enumerate(parts):
                PART_WRITERS[plan.options.format](draft, plan, session, part, reported(own), footage)
        receipt = Receipt(
            clips=len(clips),
            parts=len(parts),
            source_frames=session.source.tables.rows["frames"],
            frames_in_clips=sum(clip.end_frame - clip.first_frame for clip in clips),
            presses_dropped=footage.presses_dropped,
            files=folder.publish(draft),
        )
    on_frames(receipt.source_frames - receipt.frames_in_clips)
    return folder.record(session.number, receipt)
