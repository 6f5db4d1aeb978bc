"""Hold the sampled stretches of another picture against the picture, by the changes of their edges."""

import numpy as np
import pyarrow as pa

from gamerec_platform.model.findings import Code, Finding
from gamerec_platform.model.recording import MOSAIC, NORMALS, POSTHUD
from gamerec_platform.steps.audit.depth import edge_likelihood
from gamerec_platform.steps.audit.lag.estimate import LagEstimate
from gamerec_platform.steps.audit.lag.scoring import MAD_TO_SIGMA, Scores
from gamerec_platform.steps.audit.lag.signals import PictureMotion
from gamerec_platform.steps.audit.others.verdict import KEPT_OUT, OtherOptions, OtherVerdict, lag_faults
from gamerec_platform.steps.audit.verdicts import lag_text

NAMES = {NORMALS: "The video of normals", POSTHUD: "The picture with a HUD", MOSAIC: "The mosaic"}


def rendition_verdict(
    stream: str, scores: pa.Table, picture: PictureMotion, should_match: np.ndarray, options: OtherOptions
) -> OtherVerdict:
    """`should_match` flags the blocks in which a sound stream of this kind would show its lag."""
    timeline = picture.timeline
    # The stored lags are the picture's against this stream, which is the other way round.
    likelihood = edge_likelihood(scores, timeline, np.zeros(timeline.frames, int))[:, ::-1]
    is_decoded = np.isin(np.arange(timeline.blocks) * timeline.block, scores["start_frame"].to_numpy())
    lively = should_match & is_decoded
    estimate = LagEstimate.of(Scores(likelihood, lively), timeline)
    within = timeline.options.depth_frames
    faults = lag_faults(estimate, within, Code.RENDITION_LAG, NAMES[stream], lambda lag: lag_text(lag, timeline.fps))
    is_telling = lively.sum() * timeline.block_s >= options.unmatched_s
    if is_telling and not estimate.may_match and not _is_related(scores, np.abs(timeline.lags) <= within, options):
        message = f"{NAMES[stream]} matches the picture at no lag within 2 s. It may be frozen, or another recording's."
        faults = [Finding("warning", Code.RENDITION_LAG, message + KEPT_OUT)]
    is_on_time = estimate.lag is not None and abs(estimate.lag) <= within
    return OtherVerdict(stream, estimate.lag, float(timeline.spread(estimate.showing).mean()), is_on_time, faults)


def _is_related(scores: pa.Table, at_lags: np.ndarray, options: OtherOptions) -> bool:
    """Return whether all blocks together show the same footage at these lags, if too faintly to fix one."""
    codes = scores["scores"].combine_chunks().flatten().to_numpy().reshape(len(scores), -1)
    pooled = np.abs(scores["scale"].to_numpy() @ codes)
    return bool(pooled[at_lags].max() > options.related_sigmas * MAD_TO_SIGMA * np.median(pooled))
