"""Carry out a plan, or the rest of it. Each session is written whole or not at all."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from pathlib import Path
from threading import Event
from typing import Any

from gamerec_platform.model.bars import Bar
from gamerec_platform.model.errors import StepError, UsageError, explain
from gamerec_platform.model.progress import Countdown, Progress
from gamerec_platform.model.repair import Repair
from gamerec_platform.model.wording import counted, listed
from gamerec_platform.outputs.export import webdataset
from gamerec_platform.outputs.export.clips import SessionClips
from gamerec_platform.outputs.export.folder import WORK, ExportFolder, Receipt, claimed
from gamerec_platform.outputs.export.lerobot import dataset as lerobot
from gamerec_platform.outputs.export.lerobot.parts import write_part
from gamerec_platform.outputs.export.manifest import MANIFEST, ExportedSession, Manifest, list_barred, list_left_out
from gamerec_platform.outputs.export.options import UNBOUND_KEYS, VERSION
from gamerec_platform.outputs.export.plan import NOT_SELECTED, Clip, Plan, PlannedSession, Source, unchanged

PART_S = 240  # of clips in one shard or video file
PART_WRITERS = {"webdataset": webdataset.write_part, "lerobot": write_part}
NO_CLIP = "without a whole clip"


def export_session(
    folder: ExportFolder, plan: Plan, session: PlannedSession, threads: int, on_frames: Callable[[int], None]
) -> Receipt:
    def reported(clips: list[Clip]) -> Iterator[Clip]:
        for clip in clips:
            yield clip
            on_frames(clip.end_frame - clip.first_frame)

    every = session.source.tables.rows["frames"]
    with folder.draft(str(session.number)) as draft:
        with unchanged(session.source, plan.options.streams), SessionClips(plan, session, draft, threads) as footage:
            clips = footage.cut()
            parts = _parts(clips, PART_S * plan.options.fps)
            for part, own in enumerate(parts):
                PART_WRITERS[plan.options.format](draft, plan, session, part, reported(own), footage)
        receipt = Receipt(
            clips=len(clips),
            parts=len(parts),
            rows=sum(len(clip.rows) for clip in clips),
            source_frames=sum(each.end_frame - each.start_frame for each in session.source.picked or ()) or every,
            frames_in_clips=sum(clip.end_frame - clip.first_frame for clip in clips),
            accepted_frames=sum(int(footage.is_accepted[clip.first_frame : clip.end_frame].sum()) for clip in clips),
            presses_dropped=footage.presses_dropped,
            barred_frames=footage.barred_frames,
            files=folder.publish(draft),
        )
    on_frames(every - receipt.frames_in_clips)
    return folder.record(session.number, receipt)


def _parts(clips: list[Clip], most_rows: int) -> list[list[Clip]]:
    """Return the clips in groups of at most so many rows. A longer one is alone in its group."""
    parts, room = list[list[Clip]](), 0
    for clip in clips:
        if len(clip.rows) > room:
            parts.append([])
            room = most_rows
        parts[-1].append(clip)
        room -= len(clip.rows)
    return parts


def write_export(
    plan: Plan, out: Path, progress: Progress, workers: int = 1, decoder_threads: int = 0, replaces: bool = False
) -> Manifest:
    """If sessions fail, the others still make a whole export, and then a StepError names the failures."""
    for reason, names in plan.left_out.items():
        if reason != NOT_SELECTED:
            progress.say(f"Left out, {reason}: {listed(names)}")
    if not plan.sessions:
        raise _nothing_to_export(plan.left_out_counts, {})
    with claimed(out, plan, replaces) as folder:
        earlier, failures = Manifest.read(out), dict[str, str]()
        if earlier and not earlier.failed and folder.holds(earlier.files):
            progress.say("It is all there already")
            manifest = _manifest(plan, earlier.sessions, [], earlier.files, earlier.barred_s)
        else:
            (out / MANIFEST).unlink(missing_ok=True)
            receipts, failures = _export_sessions(folder, plan, progress, workers, decoder_threads)
            manifest = _finish(folder, plan, receipts)
        if manifest.sessions:
            manifest.write(out)
        if failures:
            name, cause = min(failures.items())
            raise StepError(f"{len(failures)} of {len(plan.sessions)} sessions failed, among them {name}: {cause}")
        folder.tidy()
        if not manifest.sessions:
            raise _nothing_to_export(manifest.left_out, manifest.barred_s)
    return manifest


def _export_sessions(
    folder: ExportFolder, plan: Plan, progress: Progress, workers: int, decoder_threads: int
) -> tuple[dict[int, Receipt], dict[str, str]]:
    receipts = {each.number: receipt for each in plan.sessions if (receipt := folder.receipt(each.number))}
    pending = [session for session in plan.sessions if session.number not in receipts]
    pending.sort(key=lambda session: -session.source.recording.size_bytes)  # so that no large one is left to run alone
    if receipts:
        progress.say(f"{len(receipts)} of {len(plan.sessions)} sessions are there already")
    failures, stopping = {}, Event()

    def on_frames(count: int) -> None:
        if stopping.is_set():
            raise CancelledError
        progress.add_frames(count)

    progress.expect_frames(session.source.recording for session in pending)
    countdown = Countdown([session.source.recording for session in pending], len(receipts))
    pool = ThreadPoolExecutor(workers)
    try:
        futures = {pool.submit(export_session, folder, plan, s, decoder_threads, on_frames): s for s in pending}
        for future in as_completed(futures):
            number, recording = futures[future].number, futures[future].source.recording
            if error := future.exception():
                failures[recording.session_id] = explain(error)
                outcome = f"failed: {failures[recording.session_id]}"
            else:
                receipts[number] = future.result()
                outcome = counted(receipts[number].clips, "clip")
            progress.say(countdown.finished(recording, outcome))
    finally:
        stopping.set()
        pool.shutdown(cancel_futures=True)
        progress.finish()
    return receipts, failures


def _finish(folder: ExportFolder, plan: Plan, receipts: dict[int, Receipt]) -> Manifest:
    done = [(each, receipt) for each in plan.sessions if (receipt := receipts.get(each.number)) and receipt.clips]
    files = {name: size for _, receipt in done for name, size in receipt.files.items() if not name.startswith(WORK)}
    if done and plan.options.format == "lerobot":
        files |= lerobot.assemble(
            folder, plan, [(each, part) for each, receipt in done for part in range(receipt.parts)]
        )
    elif done:
        files |= webdataset.finish(folder, plan, [each.description for each, _ in done], list(files))
    sessions = [
        ExportedSession(
            **each.description.model_dump(), **receipt.model_dump(exclude={"parts", "files", "barred_frames"})
        )
        for each, receipt in done
    ]
    failed = [each.description.session_id for each in plan.sessions if each.number not in receipts]
    barred_s = defaultdict[str, float](float)
    for each in (each for each in plan.sessions if each.number in receipts):
        for bar, frames in receipts[each.number].barred_frames.items():
            barred_s[bar] += frames / each.description.source_fps
    return _manifest(plan, sessions, failed, files, {bar: round(barred_s[bar], 3) for bar in sorted(barred_s)})


def _manifest(
    plan: Plan, sessions: list[ExportedSession], failed: list[str], files: dict[str, int], barred_s: dict[str, float]
) -> Manifest:
    too_short = len(plan.sessions) - len(sessions) - len(failed)
    notes = list(plan.notes)
    # A restriction holds at once, so this is today's even where the clips were there already.
    sources = {each.description.session_id: each.source for each in plan.sessions}
    sessions = [each.model_copy(update=_standing_of(sources[each.session_id])) for each in sessions]
    if count := sum(not each.redistributable for each in sessions):
        notes.append(
            f"Not redistributable: {count} of {counted(len(sessions), 'session')}. Do not pass this export on."
        )
    for stream, name in {"input": "has_input", "pose": "has_pose", "depth": "depth"}.items():
        if (count := sum(not getattr(each, name) for each in sessions)) and (stream != "depth" or plan.options.depth):
            notes.append(f"No {stream} in {count} of {counted(len(sessions), 'session')}: it is marked absent.")
    if UNBOUND_KEYS in plan.options.without:
        dropped = [session.presses_dropped for session in sessions if session.presses_dropped]
        notes.append(f"{sum(dropped):,} presses of unbound keys and buttons were dropped, in {len(dropped)} sessions.")
    return Manifest(
        version=VERSION,
        fingerprint=plan.fingerprint,
        release=plan.release,
        options=plan.options,
        width=plan.size[0],
        height=plan.size[1],
        rows_a_clip=plan.options.clip_rows,
        left_out=plan.left_out_counts | ({NO_CLIP: too_short} if too_short else {}),
        barred_s=barred_s,
        failed=failed,
        notes=notes,
        sessions=sessions,
        files=dict(sorted(files.items())),
    )


def _standing_of(source: Source) -> dict[str, Any]:
    return {
        "repair": Repair.of(source.audit.facts).model_dump(mode="json", exclude={"lens"}, exclude_defaults=True),
        "caption_sources": sorted({each.source for each in source.captions}),
        "redistributable": source.clearance.record.restrictions.allows("redistributable"),
    }


def _nothing_to_export(left_out: dict[str, int], barred_s: dict[str, float]) -> UsageError:
    message = f"there is nothing to export. Sessions left out: {list_left_out(left_out)}"
    if Bar.UNVERIFIED in left_out:
        message += "; --include-unverified takes the unverified ones"
    if Bar.STALE_VERDICT in left_out:
        message += "; `gamerec run` audits them under today's settings"
    if barred_s:
        message += f". Stretches left out: {list_barred(barred_s)}"
    if Bar.UNPROVED in barred_s:
        message += "; --include-unverified takes those without proof"
    return UsageError(message)
