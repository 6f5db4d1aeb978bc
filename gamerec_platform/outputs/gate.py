"""The one gate for all that leaves the home. An output names its purpose, and gets only what that purpose may have."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Self

import duckdb
import numpy as np
import pyarrow as pa

from gamerec_platform.build.snapshot import Snapshot
from gamerec_platform.media.images import blanked, decode_image, encode_image
from gamerec_platform.media.samples import JPEG_QUALITY
from gamerec_platform.model.bars import Bar
from gamerec_platform.model.columns import INPUT_COLUMNS, KEY_COLUMNS, PROOF, flags_in, only_in
from gamerec_platform.model.labels import Decisions, Span
from gamerec_platform.model.restrictions import Restrictions
from gamerec_platform.model.schemas import FRAMES, SAMPLE_IMAGES
from gamerec_platform.model.settings import Blanks
from gamerec_platform.steps.barred import BarredStretches, text_on_screen
from gamerec_platform.steps.declaration import AUDIT
from gamerec_platform.steps.frame_tables.actions import Bindings
from gamerec_platform.steps.frame_tables.text_entry import typing_frames
from gamerec_platform.steps.stored import EVIDENCE
from gamerec_platform.store.home import Home
from gamerec_platform.store.outputs import Output
from gamerec_platform.store.records import SessionRecord

# A purpose is the set of bars that hold for it.
Purpose = frozenset[Bar]
LOOKING: Purpose = frozenset({Bar.EXPIRED, Bar.TYPING, Bar.EXCLUDED})  # Evidence pages, reports, sheets and the viewer.
CARD: Purpose = LOOKING | {Bar.NOT_TRAINABLE, Bar.NOT_REDISTRIBUTABLE, Bar.MENU, Bar.BLACK, Bar.UNFOCUSED}
PUBLICATION: Purpose = frozenset(Bar) - {Bar.IDLE}
TRAINING: Purpose = PUBLICATION - {Bar.NOT_REDISTRIBUTABLE}  # Exports and selections.

# No fault is known there, and nothing is shown to be right.
UNPROVED = frozenset({Bar.UNVERIFIED, Bar.UNCONTROLLED, Bar.UNPROVED})

COPIED = """
    select session_id, start_s, end_s
    from shared_footage join sessions using (session_id)
    where session_id in (from leaving)
    -- Where an original stays behind, the best of its exact copies takes its place.
    qualify original_session_id in (from leaving) or session_id != first(session_id) over (
        partition by original_session_id, start_s, end_s, offset_s order by sync_status != 'certified', session_id
    )
    union all
    select session_id, start_s, end_s from padding where kind = 'loop' and session_id in (from leaving)
    order by all"""


@dataclass(frozen=True)
class Clearance:
    """What one audited session may give to one purpose."""

    record: SessionRecord  # Today's, even in a frozen release, since a restriction holds at once.
    outputs: Mapping[str, Output]
    purpose: Purpose
    has_current_verdict: bool
    decisions: Decisions
    chat: Blanks = ()  # The places where its title shows chat, if those are to be black.

    @property
    def refusal(self) -> Bar | None:
        """Why nothing of the session may leave, if that is so."""
        restrictions = self.record.restrictions
        holds = {
            Bar.NOT_TRAINABLE: not self.record.trainable,
            Bar.EXPIRED: _has_expired(restrictions),
            Bar.STALE_VERDICT: not self.has_current_verdict,
            Bar.UNVERIFIED: self._lacks_all_proof and not self.decisions.accepted,
            Bar.NOT_REDISTRIBUTABLE: not restrictions.allows("redistributable"),
        }
        return next((bar for bar, is_met in holds.items() if is_met and bar in self.purpose), None)

    @property
    def _lacks_all_proof(self) -> bool:
        verdict = self.outputs[AUDIT].facts
        return verdict["sync_status"] == "unverified" and PROOF not in verdict

    @property
    def blanks(self) -> Blanks:
        return (*self.record.restrictions.with_overlays(self.record.recording).blank, *self.chat)

    def rows(self, also: Collection[str] = ()) -> tuple[pa.Table, dict[Bar, np.ndarray]]:
        """A kept session's FRAMES as they may leave, and the frames that each of the purpose's bars keeps in."""
        on_request = {"state", "event_kinds"}.difference(also)  # These two are large.
        frames = self.outputs["frame_tables"].table("frames", [name for name in FRAMES.names if name not in on_request])
        stretches = BarredStretches(frames, self.outputs[EVIDENCE], self.outputs[AUDIT])
        barred = {Bar.EXCLUDED: flags_in(len(frames), self.decisions.excluded)}
        barred |= stretches.flags(self.purpose | {Bar.UNCONTROLLED})
        # Should the pictures of such a stretch leave, no zero may vouch for the hand.
        frames = only_in(frames, INPUT_COLUMNS, ~barred[Bar.UNCONTROLLED])
        barred[Bar.UNVERIFIED] = np.full(len(frames), self._lacks_all_proof)
        for bar in UNPROVED & barred.keys():
            barred[bar] = barred[bar] & ~flags_in(len(frames), self.decisions.accepted)
        return frames, {bar: flags for bar, flags in barred.items() if bar in self.purpose}

    def accepted(self, frames: pa.Table) -> np.ndarray:
        """Flag the frames that have a person's word in place of a proof."""
        return flags_in(len(frames), self.decisions.accepted) & ~np.asarray(frames["is_proved"].fill_null(False))

    def sample_images(self) -> pa.Table:
        """Those of its SAMPLE_IMAGES that may leave, with the rectangles black."""
        samples = self.outputs.get("frame_samples")
        if self.refusal or not (samples and samples.rows):
            return SAMPLE_IMAGES.empty_table()
        flags = ["is_typing", "is_menu", "is_black", "is_unfocused"]
        hand = ["keys", "buttons", "pad_buttons", "mouse_dx", "mouse_dy", "right_stick_x", "right_stick_y"]
        stretches = BarredStretches(
            self.outputs["frame_tables"].table("frames", [*flags, *hand]), self.outputs[EVIDENCE], self.outputs[AUDIT]
        )
        is_barred = np.any([*stretches.flags(self.purpose).values()], axis=0)
        is_barred |= flags_in(len(is_barred), self.decisions.excluded)
        table = samples.table("sample_images")
        table = table.filter(~is_barred[table["frame"].to_numpy()])
        if self.blanks:
            pictures = (blanked(decode_image(jpeg), self.blanks) for jpeg in table["rgb_jpeg"].to_pylist())
            jpegs = pa.array((encode_image(each, "JPEG", quality=JPEG_QUALITY) for each in pictures), pa.binary())
            table = table.set_column(table.column_names.index("rgb_jpeg"), "rgb_jpeg", jpegs)
        return table


class Gate:
    """Gives the clearances of a snapshot's sessions, under the restrictions that hold today."""

    def __init__(self, snapshot: Snapshot, chat: Mapping[str, Blanks] | None = None) -> None:
        """`chat` has each title's places of chat, for a card or a publication. `outputs/chat.py` reads them."""
        home = snapshot.home
        self._home, self._chat = home, chat or {}
        self._sessions, self._records = snapshot.sessions, home.restricted_sessions()
        # This command's tolerances stand, and so do the home's own if the command was given another file.
        own = Home.open(home.path, None, home.storage.s3_client) if home.config else home
        self._tolerances = [home.settings.audit, own.settings.audit]

    def clearance(self, session_id: str, purpose: Purpose) -> Clearance:
        session = self._sessions[session_id]
        is_current = session.has_current_verdict and session.record.settings.audit in self._tolerances
        record = self._records.get(session_id, session.record)
        found = self._chat.get(session.record.settings.title, ())
        chat = found if found and not self.has_own_blank(session_id) else ()
        return Clearance(record, session.outputs, purpose, session.is_pinned or is_current, session.decisions, chat)

    def has_own_blank(self, session_id: str) -> bool:
        """An empty list counts only while the settings give it, so a file that is left out uncovers no chat."""
        record = self._records.get(session_id, self._sessions[session_id].record)
        of_title = self._home.settings.titles.get(self._home.settings_today(record).title)
        return bool(record.restrictions.blank) or (of_title is not None and of_title.blank is not None)

    def images_for(self, purpose: Purpose) -> Callable[[str], pa.Table]:
        """Return a function from a session's id to its SAMPLE_IMAGES, as they may leave the home."""
        return lambda session_id: self.clearance(session_id, purpose).sample_images()


def copied_spans(db: duckdb.DuckDBPyConnection, session_ids: Collection[str]) -> pa.Table:
    """Return where one of these sessions shows again what it has shown, or what a better one of them shows."""
    db.register("leaving", pa.table({"session_id": pa.array(session_ids, pa.string())}))
    return db.sql(COPIED).to_arrow_table()


@dataclass(frozen=True)
class Glimpse:
    """What may be looked at of any session, kept or not, and with or without a home."""

    rows: pa.Table  # FRAMES, without what was typed
    is_hidden: np.ndarray  # No picture of these frames may be shown.
    blanks: Blanks
    refusal: Bar | None

    @classmethod
    def of(
        cls,
        restrictions: Restrictions,
        picture: pa.Table,
        rows: pa.Table,
        bindings: Bindings,
        fps: float,
        input_lags: Iterable[int],
        excluded: Sequence[Span] = (),
    ) -> Self:
        """The picture shows a text at each of the lags that the input was measured at."""
        typed = np.zeros(len(rows), bool)
        if len(rows):
            typed = text_on_screen(np.asarray(typing_frames(picture, rows, bindings, fps).fill_null(False)), rows, fps)
        frames = np.arange(len(rows))
        is_hidden = np.any([typed[(frames + lag).clip(0, len(rows) - 1)] for lag in {0, *input_lags}], axis=0)
        refusal = Bar.EXPIRED if _has_expired(restrictions) else None
        is_excluded = flags_in(len(rows), excluded)
        rows = only_in(rows, (*KEY_COLUMNS, "keys_mask", "actions"), ~typed & ~is_excluded)
        return cls(rows, is_hidden | is_excluded | bool(refusal), restrictions.blank, refusal)


def _has_expired(restrictions: Restrictions) -> bool:
    return restrictions.delete_by is not None and restrictions.delete_by < date.today()
