"""`gamerec audit` and `gamerec layout guess`, and finding the sessions that a call names."""

import json
import re
from argparse import Namespace
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace

from gamerec_platform.cli.printing import print_json, print_table, print_verdicts, warn
from gamerec_platform.layouts.discovery import ADVICE, Discovery, discover, sought_layouts
from gamerec_platform.model.errors import UsageError, explain
from gamerec_platform.model.progress import Countdown, Progress, printable
from gamerec_platform.model.recording import RecordingInfo
from gamerec_platform.model.settings import BUILT_IN_LAYOUTS, LAYOUT_NAME, Settings, load_settings
from gamerec_platform.model.toml import read_toml
from gamerec_platform.model.wording import duration
from gamerec_platform.outputs.acceptance import Brief, Decision, Entry, decide
from gamerec_platform.pipeline.cores import Cores
from gamerec_platform.pipeline.standalone import examine, refuse_as_output, titles_of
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


def audit_command(call: Namespace) -> int:
    if call.require and call.quick:
        raise UsageError("--require accepts only certified sessions, and --quick never certifies")
    settings, brief = load_settings(call.config), call.require and read_toml(call.require, Brief)
    storage = Storage(settings.storage)
    found = find_sessions(call.sources, settings, storage, call.layout)
    recordings = found.recordings
    if call.report:  # a plain audit should not wait for the pages' imports
        from gamerec_platform.outputs.report import figures_of, render_report
        from gamerec_platform.pipeline.delivery import entry_of

        for recording in recordings:
            refuse_as_output(call.report, storage.locate(recording.root), recording)
    cores, progress = Cores.shared_by(len(recordings), call.workers), Progress()
    progress.expect_frames(recordings, call.quick)

    def audited(recording: RecordingInfo, title: str) -> Entry:
        examined = examine(recording, settings, call.quick, cores.decoder_threads, progress.add_frames)
        entry = entry_of(examined, settings, storage) if call.report else Entry(examined.report())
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
                if call.json:
                    print_json(entries[-1].report)
            if len(recordings) > 1 and not call.json:
                progress.say(countdown.finished(recording, "failed" if error else entries[-1].report["sync_status"]))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        progress.finish()
    if (reports := [entry.report for entry in entries]) and not call.json:
        print_verdicts(reports, warnings=True)
    is_faulty = bool(failed) or any(report["sync_status"] in ("withheld", "unreadable") for report in reports)
    decision = decide(reports, brief or Brief(), failed, found.absent)
    if call.report:
        figures = figures_of(entries, decision, failed, found.absent)
        is_json = call.report.suffix.lower() == ".json"
        text = json.dumps(figures, indent=1) if is_json else render_report(entries, figures, decision, bool(brief))
        LocalLocation(call.report).write_bytes(text.encode(errors="backslashreplace"))
        if call.json:
            print_json({"report": str(call.report)} | figures)
        else:
            print(f"Report: {call.report}")
    if brief and call.json:
        print_json({"decision": "accept" if decision.is_accepted else "reject"} | asdict(decision))
    elif brief:
        _print_decision(decision)
    return int(is_faulty or bool(brief and not decision.is_accepted))


def layout_command(call: Namespace) -> int:
    from gamerec_platform.pipeline.guess import guess_layout  # an audit should not wait for it

    if call.name in BUILT_IN_LAYOUTS or not re.fullmatch(LAYOUT_NAME, call.name):
        raise UsageError("--name takes letters, digits, '_' and '-', and not the name of a built-in layout")
    settings = load_settings(call.config)
    for layout in {each.layout for each in discover([call.folder], settings, Storage(settings.storage)).recordings}:
        warn(f"{call.folder} holds sessions that are already read, as the {layout} layout.")
    guess = guess_layout(call.folder, call.name, settings)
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
