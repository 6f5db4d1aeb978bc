"""Cut a session into clips, and describe each from what is stored."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.model.bars import Bar
from gamerec_platform.model.columns import column, cuts, flattened, gathered, masked, name_lists, pushes, without_typing
from gamerec_platform.model.schemas import CLIP_SPANS, FOOTAGE_TRACES, PADDING_SPANS, conform
from gamerec_platform.steps.barred import BarredStretches
from gamerec_platform.steps.clips.padding import padding_kinds, padding_spans
from gamerec_platform.steps.clips.traces import footage_traces
from gamerec_platform.steps.declaration import AUDIT, CLIPS, Inputs, Step
from gamerec_platform.steps.stored import EVIDENCE, EVIDENCE_PREFIX
from gamerec_platform.store.outputs import Result

APART = frozenset(Bar) - {Bar.IDLE}  # Each of these bars the whole of a clip, or none of it.
PRESSES = ("keys", "keys_down", "buttons", "buttons_down", "pad_buttons", "pad_buttons_down")
BLACK, WHITE = 16, 235
SLACK = 1.002  # so that 300 frames at 29.97 fps count as 10 s


def clip_spans(
    frames: pa.Table, picture: pa.Table, barred: Mapping[Bar, np.ndarray], padding: np.ndarray, max_s: float
) -> dict[str, object]:
    """Each unbroken stretch is cut from its start, so that only its last clip is shorter."""
    count, lengths_s = len(frames), frames["duration_s"].to_numpy()
    flags = np.array([np.asarray(frames["is_aligned"].fill_null(True)), *barred.values()])
    begins = cuts(frames) | np.diff(flags, prepend=flags[:, :1]).any(axis=0) | (np.arange(count) == 0)
    begins[1:] |= padding[1:] != padding[:-1]
    stretches, edges_s = np.cumsum(begins) - 1, np.append(0, np.cumsum(lengths_s))
    starts = [0]
    for end in (*np.flatnonzero(begins)[1:], count):
        while starts[-1] < end:
            fitting = np.searchsorted(edges_s, edges_s[starts[-1]] + max_s * SLACK, side="right") - 1
            starts.append(int(np.clip(fitting, starts[-1] + 1, end)))
    first, ends = np.array(starts[:-1], int), np.array(starts[1:], int)
    owners = np.repeat(np.arange(len(first)), ends - first)

    def mean(values: np.ndarray) -> pa.Array:
        known = np.isfinite(values)
        total, weight = (
            np.bincount(owners[known], each[known], len(first)) for each in (values * lengths_s, lengths_s)
        )
        return pa.array((total / weight.clip(1e-12)).round(4), mask=weight == 0)

    def union(*lists: pa.Array | pa.ChunkedArray) -> pa.Array:
        places, names = zip(*map(flattened, lists), strict=True)
        every = pa.concat_arrays(
            [each.combine_chunks() if isinstance(each, pa.ChunkedArray) else each for each in names]
        )
        return gathered(len(first), owners[np.concatenate(places)], every)

    def known(*names: str) -> np.ndarray:
        return np.bincount(owners, np.any([np.asarray(pc.is_valid(frames[name])) for name in names], axis=0)) > 0

    frames, (barred_clips, bars) = without_typing(frames), np.nonzero(flags[1:, first].T)
    return {
        "start_frame": first,
        "end_frame": ends,
        "start_s": frames["t_s"].take(first),
        "duration_s": (edges_s[ends] - edges_s[first]).round(6),
        "stretch": stretches[first],
        "is_aligned": flags[0, first],
        **{f"{name}_share": mean(column(frames, f"is_{name}", count)) for name in ("idle", "menu", "typing")},
        "actions": masked(union(frames["actions"]), known("actions")),
        "inputs": masked(union(*frames.select(PRESSES).columns, pushes(frames)), known(*PRESSES, "left_stick_x")),
        "game_events": masked(union(frames["event_kinds"]), known("event_kinds")),
        "brightness": mean(((column(picture, "mean", count) - BLACK) / (WHITE - BLACK)).clip(0, 1)),
        "barred_for": name_lists(len(first), barred_clips, bars, list(map(str, barred))),
    }


def _run(inputs: Inputs) -> Result:
    frames, name = inputs["frame_tables"].table("frames"), inputs.recording.session_id
    picture = inputs[EVIDENCE].table(f"{EVIDENCE_PREFIX}picture")
    barred = BarredStretches(frames, inputs[EVIDENCE], inputs[AUDIT]).flags(APART)
    padding = padding_kinds(frames, picture, inputs[EVIDENCE].facts["fps"])
    spans = clip_spans(frames, picture, barred, padding, inputs.settings.clips.max_s)
    return Result(
        {
            "clip_spans": conform(CLIP_SPANS, spans, session_id=name),
            "padding_spans": conform(PADDING_SPANS, padding_spans(frames, padding), session_id=name),
            "footage_traces": footage_traces(name, inputs[EVIDENCE]),
        }
    )


STEP = Step[Inputs](
    name=CLIPS,
    version=4,
    description="A kept, trainable session's clips, its padding, and the traces by which its footage is known again.",
    needs=(EVIDENCE, AUDIT, "frame_tables"),
    takes="trainable",
    # The slip limit decides which stretches the audit has doubts about.
    settings=lambda inputs: (inputs.settings.clips.max_s, inputs.settings.audit.slip_s),
    writes={"clip_spans": CLIP_SPANS, "padding_spans": PADDING_SPANS, "footage_traces": FOOTAGE_TRACES},
    run=_run,
    previews=lambda output: {"preview": output.table("clip_spans")},
)
