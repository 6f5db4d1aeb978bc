"""Puts the evidence, the styles and the script into one file."""

from typing import Any

import jinja2

from gamerec_platform.audit.lag.wording import clock_text, lag_text
from gamerec_platform.inspection.axis import Axis
from gamerec_platform.inspection.lag_chart import lag_chart
from gamerec_platform.inspection.lanes import curves, presses
from gamerec_platform.inspection.preview import Preview
from gamerec_platform.inspection.route import route
from gamerec_platform.inspection.stretch import Stretch
from gamerec_platform.inspection.subject import Subject
from gamerec_platform.inspection.summary import facts, verdict_sentence
from gamerec_platform.schemas.session_tables import AUDITED_STREAMS

MOST_FINDINGS = 200


def render_page(subject: Subject, stretch: Stretch, preview: Preview) -> str:
    clock = subject.clock
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("gamerec_platform.inspection"),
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


def _player(subject: Subject, stretch: Stretch, preview: Preview) -> dict[str, Any]:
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
