"""One offline page with the evidence for a session's verdict. It shows every stream as it was delivered."""

from typing import Any

import jinja2

from gamerec_platform.model.findings import WHY_NOT_CERTIFIED
from gamerec_platform.model.schemas import AUDITED_STREAMS
from gamerec_platform.outputs.inspection.charts import Axis, curves, lag_chart, presses, route
from gamerec_platform.outputs.inspection.preview import Preview
from gamerec_platform.outputs.inspection.subject import Excerpt, Subject
from gamerec_platform.steps.audit.lag.estimate import clock_text, lag_text


def verdict_sentence(subject: Subject) -> str:
    audit, fps = subject.audit, subject.clock.fps
    if errors := [finding.message for finding in subject.findings if finding.severity == "error"]:
        return f"{errors[0].rstrip('.')}." + f" That is the first of {len(errors)} errors." * (len(errors) > 1)
    if audit["sync_status"] != "certified":
        return next(finding.message for finding in subject.findings if finding.code in WHY_NOT_CERTIFIED)
    if audit["repaired"] and not any(map(subject.shift, AUDITED_STREAMS)):
        return "Certified only after a repair of its geometry, which the warnings describe."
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


# Puts the evidence, the styles and the script into one file.
MOST_FINDINGS = 200


def render_page(subject: Subject, stretch: Excerpt, preview: Preview) -> str:
    clock = subject.clock
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["time"] = lambda frame: clock_text(clock.edges_s[min(max(frame, 0), clock.frames)])
    templates.filters["lag"] = lambda lag: lag_text(lag, clock.fps)
    return templates.get_template("inspection.html").render(
        audit=subject.audit,
        sentence=verdict_sentence(subject),
        facts=facts(subject),
        findings=subject.findings[:MOST_FINDINGS],
        findings_left_out=len(subject.findings[MOST_FINDINGS:]),
        charts=[lag_chart(subject, stream) for stream in AUDITED_STREAMS],
        session_axis=Axis(clock, 0, clock.frames),
        stretch=stretch,
        **(_player(subject, stretch, preview) if stretch else {}),
    )


def _player(subject: Subject, stretch: Excerpt, preview: Preview) -> dict[str, Any]:
    drawn, lines = route(subject, stretch), curves(subject, stretch)
    return {
        "stretch_axis": Axis(subject.clock, stretch.start, stretch.end),
        "preview": preview,
        "route": drawn,
        "curves": lines,
        "presses": presses(subject, stretch),
        "data": {
            "start": stretch.start,
            "times": subject.clock.edges_s[stretch.start : stretch.end + 1].round(4).tolist(),
            "pictures": preview.pictures,
            "depths": preview.depths,
            "outlines": preview.outlines,
            "depthLag": subject.depth_lag_at(stretch.focus),
            "cameras": drawn.cameras if drawn else [],
            "curves": [line.values for line in lines],
        },
    }
