"""The verdict in a sentence, and the facts under it."""

from gamerec_platform.audit.lag.wording import clock_text, lag_text
from gamerec_platform.findings import Code
from gamerec_platform.inspection.subject import Subject
from gamerec_platform.schemas.session_tables import AUDITED_STREAMS


def verdict_sentence(subject: Subject) -> str:
    audit, fps = subject.audit, subject.clock.fps
    if errors := [finding.message for finding in subject.findings if finding.severity == "error"]:
        return f"{errors[0].rstrip('.')}." + f" That is the first of {len(errors)} errors." * (len(errors) > 1)
    if audit["sync_status"] != "certified":
        return next(
            finding.message for finding in subject.findings if finding.code in (Code.NOT_VERIFIED, Code.QUICK_AUDIT)
        )
    if audit["repaired"]:
        lags = [
            f"{stream} is {lag_text(subject.shift(stream), fps)}" for stream in AUDITED_STREAMS if subject.shift(stream)
        ]
        return f"Certified only after a repair: in the delivered files, {_listed(lags)}."
    measured = [stream for stream in AUDITED_STREAMS if subject.delivered_lag(stream) is not None]
    unmeasured = [stream for stream in AUDITED_STREAMS if audit[f"has_{stream}"] and stream not in measured]
    rest = f"; {_listed(unmeasured)} could not be measured" if unmeasured else ""
    but = ", but see the warnings" * any(finding.severity == "warning" for finding in subject.findings)
    verb = "keep" if measured[1:] else "keeps"
    return f"{_listed(measured).capitalize()} {verb} time with the picture{but}{rest}."


def facts(subject: Subject) -> dict[str, str]:
    audit, recording = subject.audit, subject.recording
    found = {"Title": subject.settings.title, "Layout": recording.layout}
    if audit["frames"]:
        found["Length"] = f"{clock_text(audit['duration_s'])}, {audit['frames']:,} frames"
        found["Picture"] = f"{audit['width']}×{audit['height']} at {audit['fps']:.5g} fps"
        found["Audit"] = "quick: stretches only" if audit["audit_mode"] == "quick" else "full: every frame"
    if recording.claimed_sync_status:
        found["Supplier’s claim"] = recording.claimed_sync_status
    return found


def _listed(parts: list[str]) -> str:
    return " and ".join([", ".join(parts[:-1]), parts[-1]] if parts[1:] else parts)
