"""`gamerec audit` and `gamerec layout guess`, and finding the sessions that a call names."""

import re
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TypeVar

from cyclopts import Parameter

from gamerec_platform.build.cores import Cores
from gamerec_platform.build.in_memory import InMemorySteps, titles_of
from gamerec_platform.build.snapshot import Snapshot
from gamerec_platform.cli.flags import TEXT_ONLY, ConfigFile, HomeFlags, Json, OnlyLayout, Quick, Workers
from gamerec_platform.cli.printing import print_json, print_table, warn
from gamerec_platform.cli.verdicts import print_verdicts
from gamerec_platform.home.inheritance import Inheritance
from gamerec_platform.layouts.discovery import ADVICE, Discovery, discover, sought_layouts
from gamerec_platform.model.errors import UsageError, explain
from gamerec_platform.model.progress import Countdown, Progress, printable
from gamerec_platform.model.recording import RecordingInfo
from gamerec_platform.model.settings import BUILT_IN_LAYOUTS, LAYOUT_NAME, Settings, load_settings
from gamerec_platform.model.toml import read_toml
from gamerec_platform.model.wording import duration
from gamerec_platform.outputs.acceptance import Audited, Brief, Decision, decide
from gamerec_platform.outputs.new_play import PADDING_IN_WORDS, Filler, find_filler, listed_filler
from gamerec_platform.outputs.written import refuse_as_output
from gamerec_platform.steps.declaration import Effort
from gamerec_platform.store.storage import Storage

AnyAudited = TypeVar("AnyAudited", bound=Audited)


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
    home: Annotated[
        str | None, TEXT_ONLY, Parameter(help="Also count what this home has, and use its settings.")
    ] = None,
    no_embed: Annotated[bool, Parameter(help="Run no model, so leave the variety out of the report.")] = False,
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
    brief = read_toml(require, Brief) if require else None
    owned = Snapshot.live(HomeFlags(home=home, config=config).open()) if home else None
    settings = owned.settings if owned else load_settings(config)
    storage = Storage(settings.storage)
    found = find_sessions(sources, settings, storage, layout)
    audited: Callable[[InMemorySteps], Any] = Audited.of if brief or owned else _verdict_alone
    if report:  # A plain audit should not wait for the pages' imports.
        from gamerec_platform.outputs.report.entries import entry_of
        from gamerec_platform.outputs.report.writing import DeliveryReport, embedded_members

        audited = partial(entry_of, embeds=bool(owned and not no_embed and embedded_members(owned)))
        for recording in found.recordings:
            refuse_as_output(report, storage.locate(recording.root), recording)
    entries, failed = _audit_all(found.recordings, settings, owned, audited, quick, workers, as_json)
    reports = [entry.report for entry in entries]
    if reports and not as_json:
        print_verdicts(reports, warnings=True)
    delivered = {entry.report["session_id"]: entry.compared for entry in entries}
    fillers = find_filler(delivered, {name: each.outputs for name, each in owned.sessions.items()} if owned else {})
    decision = decide(entries, fillers, brief or Brief(), failed, found.absent)
    if not as_json and (brief or report or owned):
        _print_filler(fillers)
    elif owned and not report:
        print_json(listed_filler(fillers))
    if report:
        names = [storage.locate(source).uri for source in sources]
        figures = DeliveryReport(names, entries, fillers, decision, failed, found.absent, bool(brief), owned).write(
            report
        )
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


def _verdict_alone(steps: InMemorySteps) -> Audited:
    return Audited(steps.report())


def _audit_all(
    recordings: list[RecordingInfo],
    settings: Settings,
    owned: Snapshot | None,
    entry_of: Callable[[InMemorySteps], AnyAudited],
    quick: bool,
    workers: int | None,
    as_json: bool,
) -> tuple[list[AnyAudited], list[str]]:
    """Return an entry for each session that was audited, and the ids of those that failed."""
    cores, progress = Cores.shared_by(len(recordings), workers), Progress()
    progress.expect_frames(recordings, quick)
    inheritance = Inheritance(owned.home.sessions.all() if owned else ())

    def audited(recording: RecordingInfo, title: str) -> AnyAudited:
        effort = Effort(cores.decoder_threads, progress.add_frames, on_note=progress.say_once)
        inherited = inheritance.first_record(owned.home, recording).restrictions if owned else None
        entry = entry_of(InMemorySteps.of(recording, settings, quick, effort, inherited))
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


def _print_filler(fillers: Mapping[str, Filler]) -> None:
    lines = []
    for name, filler in fillers.items():
        for padding in filler.padding:
            lines.append(f"{name}, {padding.start_s:.1f} s to {padding.end_s:.1f} s: {PADDING_IN_WORDS[padding.kind]}")
        for repeat in filler.repeats:
            original = f"{repeat.original_session_id} of {'the home' if repeat.is_owned else 'the delivery'}"
            lines.append(f"{name}, {repeat.start_s:.1f} s to {repeat.end_s:.1f} s: It repeats {original}.")
    if lines:
        print("\nPadding and repeated footage:", *(f"  {printable(line)}" for line in lines), sep="\n")
        padding_s = sum(each.padding_s for each in fillers.values())
        repeated_s = sum(each.repeated_s for each in fillers.values())
        print(f"In all, {padding_s:,.1f} s is padding, and {repeated_s:,.1f} s more is repeated.")
    elif fillers:
        print("\nNo padding and no repeated footage were found.")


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
