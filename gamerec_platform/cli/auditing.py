"""`gamerec audit` and `gamerec layout guess`, and finding the sessions that a call names."""

import json
import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from gamerec_platform.build.cores import Cores
from gamerec_platform.build.in_memory import InMemorySteps, titles_of
from gamerec_platform.cli.flags import ConfigFile, Json, OnlyLayout, Quick, Workers
from gamerec_platform.cli.printing import print_json, print_table, warn
from gamerec_platform.cli.verdicts import print_verdicts
from gamerec_platform.layouts.discovery import ADVICE, Discovery, discover, sought_layouts
from gamerec_platform.model.errors import UsageError, explain
from gamerec_platform.model.progress import Countdown, Progress, printable
from gamerec_platform.model.recording import RecordingInfo
from gamerec_platform.model.settings import BUILT_IN_LAYOUTS, LAYOUT_NAME, Settings, load_settings
from gamerec_platform.model.toml import read_toml
from gamerec_platform.model.wording import duration
from gamerec_platform.outputs.acceptance import Audited, Brief, Decision, decide
from gamerec_platform.outputs.written import refuse_as_output
from gamerec_platform.steps.declaration import Effort
from gamerec_platform.store.location import LocalLocation
from gamerec_platform.store.storage import Storage


def find_sessions(sources: Sequence[str], settings: Settings, storage: Storage, layout: str | None = None) -> Discovery:
    found = discover(sources, settings, storage, layout)
    for note in found.notes:
        warn(note)
    if not found.recordings:
        names = ", ".join(each.name for each in sought_layouts(settings, layout))
        advice = "" if any(ADVICE in note for note in found.notes) else f" {ADVICE}"
        raise UsageError(f"found no session in {', '.join(sources)}; the layouts that are read: {names}.{advice}")
    return found


def audit_command(
    *sources: Annotated[str, Parameter(help="Folders or s3:// prefixes.")],
    require: Annotated[Path | None, Parameter(help="Accept or reject the delivery by this brief.")] = None,
    report: Annotated[Path | None, Parameter(help="Write a page on the delivery, or its figures as .json.")] = None,
    quick: Quick = False,
    layout: OnlyLayout = None,
    workers: Workers = None,
    as_json: Json = False,
    config: ConfigFile = None,
) -> int:
    if not sources:
        raise UsageError("name a folder or an s3:// prefix to audit")
    if require and quick:
        raise UsageError("--require accepts only certified sessions, and --quick never certifies")
    settings, brief = load_settings(config), read_toml(require, Brief) if require else None
    found = find_sessions(sources, settings, Storage(settings.storage), layout)
    audited: Callable[[InMemorySteps], Audited] = _plain_entry
    if report:  # A plain audit should not wait for the pages' imports.
        from gamerec_platform.outputs.report.entries import entry_of
        from gamerec_platform.outputs.report.page import figures_of, render_report

        audited = entry_of
        for recording in found.recordings:
            refuse_as_output(report, Storage(settings.storage).locate(recording.root), recording)
    entries, failed = _audit_all(found.recordings, settings, audited, quick, workers, as_json)
    reports = [entry.report for entry in entries]
    if reports and not as_json:
        print_verdicts(reports, warnings=True)
    decision = decide(reports, brief or Brief(), failed, found.absent)
    if report:
        figures = figures_of(entries, decision, failed, found.absent)
        is_json = report.suffix.lower() == ".json"
        text = json.dumps(figures, indent=1) if is_json else render_report(entries, figures, decision, bool(brief))
        LocalLocation(report).write_bytes(text.encode(errors="backslashreplace"))
        if as_json:
            print_json({"report": str(report)} | figures)
        else:
            print(f"Report: {report}")
    if brief and as_json:
        print_json({"decision": "accept" if decision.is_accepted else "reject"} | asdict(decision))
    elif brief:
        _print_decision(decision)
    is_faulty = bool(failed) or any(each["sync_status"] in ("withheld", "unreadable") for each in reports)
    return int(is_faulty or bool(brief and not decision.is_accepted))


def _plain_entry(steps: InMemorySteps) -> Audited:
    return Audited(steps.report())


def _audit_all(
    recordings: list[RecordingInfo],
    settings: Settings,
    entry_of: Callable[[InMemorySteps], Audited],
    quick: bool,
    workers: int | None,
    as_json: bool,
) -> tuple[list[Audited], list[str]]:
    """Return an entry for each session that was audited, and the ids of those that failed."""
    cores, progress = Cores.shared_by(len(recordings), workers), Progress()
    progress.expect_frames(recordings, quick)

    def audited(recording: RecordingInfo, title: str) -> Audited:
        effort = Effort(cores.decoder_threads, progress.add_frames)
        entry = entry_of(InMemorySteps.of(recording, settings, quick, effort))
        return replace(entry, report={**entry.report, "title": title})

    countdown, pool = Countdown(recordings), ThreadPoolExecutor(cores.workers)
    futures = [pool.submit(audited, *each) for each in zip(recordings, titles_of(recordings, settings), strict=True)]
    entries, failed = [], []
    try:
        for recording, future in zip(recordings, futures, strict=True):
            if error := future.exception():
                failed.append(recording.session_id)
                warn(f"gamerec: {recording.session_id}: {explain(error)}")
            else:
                entries.append(future.result())
                if as_json:
                    print_json(entries[-1].report)
            if len(recordings) > 1 and not as_json:
                progress.say(countdown.finished(recording, "failed" if error else entries[-1].report["sync_status"]))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        progress.finish()
    return entries, failed


def guess_command(
    folder: Annotated[str, Parameter(help="One recording or several, on a disk or under an s3:// prefix.")],
    /,
    *,
    name: Annotated[str, Parameter(help="The name of the layout.")] = "mine",
    config: ConfigFile = None,
) -> int:
    from gamerec_platform.guessing.settling import guess_layout

    if name in BUILT_IN_LAYOUTS or not re.fullmatch(LAYOUT_NAME, name):
        raise UsageError("--name takes letters, digits, '_' and '-', and not the name of a built-in layout")
    settings = load_settings(config)
    for layout in {each.layout for each in discover([folder], settings, Storage(settings.storage)).recordings}:
        warn(f"{folder} holds sessions that are already read, as the {layout} layout.")
    guess = guess_layout(folder, name, settings)
    print(guess.toml, end="")
    if not guess.is_sound:
        warn("The audit by this draft finds errors, which its first lines name. Either it or the recording is wrong.")
    return int(not guess.is_sound)


def _print_decision(decision: Decision) -> None:
    print()
    lengths = ((title, duration(hours, decision.delivered_hours)) for title, hours in decision.hours_by_title.items())
    print_table(lengths, ["title", "accepted"])
    refusals = [f"{name}: {'; '.join(faults)}" for name, faults in decision.refused_sessions.items()]
    for heading, lines in (
        ("Sessions that do not count", refusals),
        ("Where the supplier's claims disagree with ours", decision.disputed_claims),
        ("Why the delivery is rejected", decision.reasons),
    ):
        if lines:
            print(f"\n{heading}:", *(f"  {printable(line)}" for line in lines), sep="\n")
    print(f"\n{'ACCEPT' if decision.is_accepted else 'REJECT'}: {decision.summary}.")
