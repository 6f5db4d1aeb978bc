"""The charts and the picture by which the report shows a session's fault."""

from typing import Any

from gamerec_platform.model.schemas import AUDITED_STREAMS
from gamerec_platform.outputs.inspection.charts import Axis, curves, lag_charts
from gamerec_platform.outputs.inspection.geometry import tracked_paths
from gamerec_platform.outputs.inspection.preview import Preview
from gamerec_platform.outputs.inspection.subject import Subject


def evidence_of(subject: Subject, preview: Preview) -> dict[str, Any]:
    """Only what the page shows, so that a delivery of thousands of sessions fits in memory."""
    excerpt = preview.excerpt
    charts = [chart for chart in lag_charts(subject) if chart.spans]
    faulty = {chart.stream for chart in charts if chart.tone != "aligned"}
    (paths,) = tracked_paths(subject, [excerpt]) if faulty & {"pose", "depth"} else [None]
    edges = [excerpt.focus, (excerpt.focus + excerpt.end) // 2]  # a fault that begins here shows a little later
    frame = edges[any(finding.start_frame == excerpt.focus for finding in subject.findings)]
    return {
        "charts": [chart for chart in charts if chart.stream in faulty] or charts,
        "axis": Axis(subject.clock, 0, subject.clock.frames),
        "excerpt_axis": Axis(subject.clock, excerpt.start, excerpt.end),
        "frame": frame,
        "picture": preview.pictures.get(frame),
        "outline": preview.outlines.get(frame),
        "paths": paths,
        "tracked": paths and preview.pictures.get(paths.frames[0]),
        "curves": curves(subject, excerpt)[: len(AUDITED_STREAMS)] if faulty & {"pose", "input"} else [],
    }
