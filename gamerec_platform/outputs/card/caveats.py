"""What a user of the release should know before relying on it, worked out from the catalog."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from gamerec_platform.model.schemas import AUDITED_STREAMS
from gamerec_platform.model.wording import counted, listed, number, percent
from gamerec_platform.outputs.card.data import IN_RELEASE, KEPT_IN, OF_RELEASE, CardData, Row
from gamerec_platform.outputs.chat import TitleChat, chat_in_words
from gamerec_platform.outputs.new_play import length_s

FEW_EVENTS_AN_HOUR = 100
EXPECTED_STREAMS = {"depth": "Depth", "pose": "Camera pose", "input": "Input", "audio": "Audio"}
EXPECTED_STREAMS |= {"events": "Game events", "state": "Game state"}

Caveat = tuple[str, str]
"""A heading and its text."""


def caveats(card: CardData, chat: Sequence[TitleChat]) -> list[Caveat]:
    if not card.titles:
        return list(_audit(card))
    of_streams = [
        *_missing_streams(card),
        *_other_streams(card),
        *_actions(card),
        *_scales(card),
        *_mixed_formats(card),
    ]
    return [*_audit(card), *of_streams, *_use(card), *_filler(card), *_chat(card, chat)]


def _chat(card: CardData, chat: Sequence[TitleChat]) -> Iterator[Caveat]:
    if sentences := chat_in_words(chat, card.title):
        yield "Chat in this card's pictures", " ".join([*sentences, "Names and text elsewhere stay."])


def _titles(card: CardData, concerned: Callable[[Row], object]) -> list[str]:
    return [title["title"] for title in card.titles if concerned(title)]


def _audit(card: CardData) -> Iterator[Caveat]:
    stats = card.stats
    if stats["unverified_hours"]:
        yield (
            "Unverified alignment",
            f"{card.duration(stats['unverified_hours'])} of video has no error, but could not be certified. "
            f"Titles: {listed(_titles(card, lambda title: title['unverified_hours']))}.",
        )
    if repaired := card.rows(f"select distinct session_id from repairs where session_id {IN_RELEASE}"):
        yield (
            "Repairs",
            f"A stream was shifted or corrected in {counted(len(repaired), 'session')}, and "
            f"{card.duration(stats['repaired_hours'])} of video is certified only after a repair. "
            "The derived tables are aligned; the delivered files are not.",
        )
    if stats["salvaged_hours"]:
        yield (
            "Salvage",
            f"{card.duration(stats['salvaged_hours'])} of video is the aligned part of sessions that are faulty in "
            "stretches. Their other frames count in no length, and their delivered files still hold them.",
        )
    if older := card.rows(f"select session_id from sessions where audit_version < 4 and session_id {IN_RELEASE}"):
        yield (
            "Earlier audit",
            f"The audit of {counted(len(older), 'session')} looked for faults, and proved no frame.",
        )
    (decided,) = card.rows(
        "select sum(accepted_s) / 3600 as accepted, sum(excluded_s) / 3600 as excluded "
        f"from session_decisions where session_id {IN_RELEASE}"
    )
    if decided["accepted"]:
        yield (
            "Accepted without proof",
            f"A person accepted {card.duration(decided['accepted'])} of video that is not proved. "
            "Exports hold it, and it does not count as proved.",
        )
    if decided["excluded"]:
        yield (
            "Excluded stretches",
            f"Labels exclude {card.duration(decided['excluded'])} of video. It is counted in the totals, "
            "and is in no export and no picture.",
        )
    if stats["excluded_sessions"]:
        yield (
            "Exclusions",
            f"{counted(stats['excluded_sessions'], 'session')} failed the audit. Excluded sessions are listed "
            "above, and count nowhere but in the audit's tables and figure.",
        )


def _missing_streams(card: CardData) -> Iterator[Caveat]:
    for stream, name in EXPECTED_STREAMS.items():
        shares = {title["title"]: title[f"{stream}_coverage"] or 0 for title in card.titles}
        absent = [title for title, share in shares.items() if share == 0]
        partial = [f"{title} ({percent(share)})" for title, share in shares.items() if 0 < share < 1]
        sentences = []
        if absent:
            sentences.append(f"Absent from {listed(absent) if len(absent) < len(shares) else 'every title'}.")
        if partial:
            sentences.append(f"Present in part of {listed(partial)}.")
        if sentences:
            yield name, " ".join(sentences)
    rates = {title["title"]: title["events_per_hour"] for title in card.titles if title["events_per_hour"] is not None}
    if sparse := [f"{title} ({number(rate, 1)})" for title, rate in rates.items() if rate < FEW_EVENTS_AN_HOUR]:
        yield "Sparse events", f"Fewer than {FEW_EVENTS_AN_HOUR} game events an hour in {listed(sparse)}."


def _other_streams(card: CardData) -> Iterator[Caveat]:
    """These streams have no part in a session's verdict, so a certified session says nothing of them."""

    def concerned(column: str) -> list[str]:
        rows = (row for row in card.stream_verdicts if row[column] and row["stream"] not in AUDITED_STREAMS)
        return [f"{row['name']} in {counted(row[column], 'session')}" for row in rows]

    if misaligned := concerned("misaligned_sessions"):
        yield (
            "Misaligned streams",
            f"{'; '.join(misaligned)}. Exports leave those streams out, and the delivered files still hold them.",
        )
    if unchecked := concerned("unchecked_sessions"):
        yield "Taken on trust", f"{'; '.join(unchecked)}. The audit did not hold those against the picture."


def _actions(card: CardData) -> Iterator[Caveat]:
    known = {row["title"] for row in card.rows(f"select distinct title from title_actions where {OF_RELEASE}")}
    if unknown := _titles(card, lambda title: title["input_coverage"] and title["title"] not in known):
        yield (
            "Actions",
            f"No action is bound to the keys that are used in {listed(unknown)}. The action mix omits them.",
        )


def _scales(card: CardData) -> Iterator[Caveat]:
    if relative := _titles(card, lambda title: title["relative_depth_hours"]):
        yield (
            "Relative depth",
            f"{card.duration(card.stats['relative_depth_hours'])} of depth has no known scale, in {listed(relative)}. "
            "It is drawn with its declared constants, so these titles' geometry contributions (†) compare less well.",
        )
    if unscaled := _titles(card, lambda title: title["unscaled_pose_hours"]):
        yield (
            "Pose without a scale",
            f"{card.duration(card.stats['unscaled_pose_hours'])} of pose is in the game's own units, in "
            f"{listed(unscaled)}. It counts towards angular rates and motion classes, but not towards speeds.",
        )
    if estimated := _titles(card, lambda title: title["estimated_windows"]):
        yield (
            "Estimated motion",
            f"Some or all angular rates and motion classes of {listed(estimated)} are estimated from the picture, "
            "and are less exact than those from a pose.",
        )


def _mixed_formats(card: CardData) -> Iterator[Caveat]:
    if len(card.stats["frame_rates"]) > 1:
        yield "Mixed frame rates", f"{listed(card.stats['frame_rates'])} fps. Count time, not frames."
    if len(card.stats["resolutions"]) > 1:
        yield "Mixed resolutions", f"{listed(card.stats['resolutions'])}."


def _use(card: CardData) -> Iterator[Caveat]:
    stats = card.stats
    if barred := _titles(card, lambda title: title["non_trainable_hours"]):
        yield (
            "Non-trainable data",
            f"{card.duration(stats['non_trainable_hours'])} in {listed(barred)} is counted in the totals, but no model "
            "ran on it: it is absent from the maps, the contributions and the explorer.",
        )
    if kept_in := card.rows(f"select session_id from sessions where {KEPT_IN} and session_id {IN_RELEASE}"):
        yield (
            "Not to be passed on",
            f"The totals count {counted(len(kept_in), 'session')} that may not be redistributed, or had to be deleted "
            "by now. This card shows no picture and no route from there.",
        )
    if 0 < stats["embedded_samples"] < stats["samples"]:
        yield (
            "Partly embedded",
            f"The maps and contributions rest on {number(stats['embedded_samples'])} of "
            f"{number(stats['samples'])} samples; the other sessions were not embedded.",
        )


def _filler(card: CardData) -> Iterator[Caveat]:
    padded = defaultdict(list)
    for row in card.rows(f"select session_id, kind, start_s, end_s from padding where session_id {IN_RELEASE}"):
        padded[row["session_id"]].append(row)
    if padded:
        hours = sum(length_s((row["start_s"], row["end_s"]) for row in own) for own in padded.values()) / 3600
        names = sorted(f"{name} ({listed(sorted({row['kind'] for row in own}))})" for name, own in padded.items())
        yield (
            "Padding",
            f"The totals count {card.duration(hours)} of video that adds no play, in {listed(names, 10)}.",
        )
    pairs = card.rows(f"select session_id, other_session_id from near_duplicates where {OF_RELEASE}")
    if pairs:
        names = sorted(f"{pair['session_id']} of {pair['other_session_id']}" for pair in pairs)
        yield "Near-duplicates", f"Some sessions hold a copy of another's footage: {listed(names, 10)}."
