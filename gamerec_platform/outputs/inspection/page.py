"""One offline page with the evidence for a session's verdict. It shows every stream as it was delivered."""

from collections.abc import Sequence
from typing import Any

from gamerec_platform.model.findings import WHY_NOT_CERTIFIED
from gamerec_platform.model.schemas import AUDITED_STREAMS
from gamerec_platform.model.wording import counted, percent
from gamerec_platform.outputs.inspection.charts import Axis, curves, lag_charts, presses, route
from gamerec_platform.outputs.inspection.excerpts import PreviewSpan
from gamerec_platform.outputs.inspection.geometry import Paths, tracked_paths
from gamerec_platform.outputs.inspection.preview import Preview, depth_lags
from gamerec_platform.outputs.inspection.subject import Subject
from gamerec_platform.outputs.pages import templates_of
from gamerec_platform.steps.audit.verdicts import clock_text

MOST_FINDINGS = 200


def verdict_sentence(subject: Subject) -> str:
    audit = subject.audit
    if errors := [finding.message for finding in subject.findings if finding.severity == "error"]:
        return f"{errors[0].rstrip('.')}." + f" That is the first of {len(errors)} errors." * (len(errors) > 1)
    if audit["sync_status"] != "certified":
        return next(finding.message for finding in subject.findings if finding.code in WHY_NOT_CERTIFIED)
    if audit["repaired"]:
        undone = [
            f"the lag of {chart.stream} {chart.headline}"
            if chart.headline.startswith("varies")
            else f"{chart.stream} is {chart.headline}"
            for chart in lag_charts(subject)
            if chart.tone == "repaired"
        ]
        if not any(subject.repair.shifts.values()):
            return "Certified only after a repair of its geometry, which the warnings describe."
        return f"Certified only after a repair: in the delivered files, {_listed(undone)}."
    measured = [stream for stream in AUDITED_STREAMS if audit[f"{stream}_lag_frames"] is not None]
    but = ", but see the warnings" * any(finding.severity == "warning" for finding in subject.findings)
    return f"{_listed(measured).capitalize()} {'keep' if measured[1:] else 'keeps'} time with the picture{but}."


def facts(subject: Subject) -> dict[str, str]:
    audit, recording = subject.audit, subject.recording
    found = {"Title": subject.settings.title, "Layout": recording.layout}
    if audit["frames"]:
        found["Length"] = f"{clock_text(audit['duration_s'])}, {counted(audit['frames'], 'frame')}"
        found["Picture"] = f"{audit['width']}×{audit['height']} at {audit['fps']:.5g} fps"
        found["Audit"] = "quick: stretches only" if audit["audit_mode"] == "quick" else "full: every frame"
    if audit.get("proved_s") is not None and audit["frames"]:
        found["Proved"] = f"{clock_text(audit['proved_s'])}, {percent(audit['proved_s'] / audit['duration_s'])}"
    if recording.claimed_sync_status:
        found["Supplier’s claim"] = recording.claimed_sync_status
    return found


def _listed(parts: list[str]) -> str:
    return " and ".join([", ".join(parts[:-1]), parts[-1]] if parts[1:] else parts)


def render_page(subject: Subject, previews: Sequence[Preview]) -> str:
    excerpts = [preview.excerpt for preview in previews]
    players = map(_player, [subject] * len(previews), previews, tracked_paths(subject, excerpts))
    lacking = [stream for stream in AUDITED_STREAMS if not subject.audit[f"has_{stream}"]]
    return (
        templates_of(__package__)
        .get_template("inspection.html")
        .render(
            audit=subject.audit,
            sentence=verdict_sentence(subject),
            facts=facts(subject),
            findings=subject.findings[:MOST_FINDINGS],
            findings_left_out=len(subject.findings[MOST_FINDINGS:]),
            charts=lag_charts(subject),
            axis=Axis(subject.clock, 0, subject.clock.frames),
            absent=[stream for stream in lacking if subject.is_absent(stream)],
            unread=[stream for stream in lacking if not subject.is_absent(stream)],
            excerpts=excerpts,
            players=list(players),
        )
    )


def _player(subject: Subject, preview: Preview, paths: Paths | None) -> dict[str, Any]:
    excerpt: PreviewSpan = preview.excerpt
    drawn, lines, lags = route(subject, excerpt), curves(subject, excerpt), depth_lags(subject, excerpt).tolist()
    return {
        "axis": Axis(subject.clock, excerpt.start, excerpt.end),
        "preview": preview,
        "route": drawn,
        "paths": paths,
        "curves": lines,
        "presses": presses(subject, excerpt),
        "depth_lag": max(filter(None, lags), key=lags.count, default=0),
        "data": {
            "start": excerpt.start,
            "times": subject.clock.edges_s[excerpt.start : excerpt.end + 1].round(4).tolist(),
            "pictures": preview.pictures,
            "depths": preview.depths,
            "outlines": preview.outlines,
            "depthLags": lags,
            "cameras": drawn.cameras if drawn else [],
            "curves": [line.values for line in lines],
        },
    }
