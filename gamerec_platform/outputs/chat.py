"""The places of chat that a card or a publication blanks, and what it says about them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from gamerec_platform.build.releases import ReleaseSteps
from gamerec_platform.build.snapshot import Snapshot
from gamerec_platform.model.errors import StepError
from gamerec_platform.model.settings import Blanks
from gamerec_platform.model.wording import counted, listed, percent
from gamerec_platform.outputs.gate import Gate
from gamerec_platform.steps.declaration import CHAT_PLACES
from gamerec_platform.steps.release.chat.places import share_of


@dataclass(frozen=True)
class TitleChat:
    """What was read of one title, and what is blanked for it."""

    title: str
    rectangles: Blanks = ()
    frames_read: int = 0
    sessions_without_video: int = 0
    is_whole: bool = True
    has_own_blank: bool = False  # Its own rectangles hold in place of the places that were found.


class ChatPlaces:
    """What is stored about the titles of some releases. `gate` gives clearances in which those places are black."""

    def __init__(self, snapshot: Snapshot, *releases: str | None) -> None:
        self._snapshot, self._rows = snapshot, defaultdict[str, list[dict]](list)
        for task in ReleaseSteps(snapshot).for_pictures(*releases):
            if not task.output.is_complete():
                raise StepError(f"{task.step.name} is not up to date for {task.inputs.release}; materialize it first")
            for row in task.output.table("titles").to_pylist() if task.step.name == CHAT_PLACES else ():
                self._rows[row["title"]].append(row)
        self.gate = Gate(snapshot, {title: self._found(title).rectangles for title in self._rows})

    def of_sessions(self, session_ids: Iterable[str]) -> list[TitleChat]:
        """Return one for each of their titles, and two where only some of a title's sessions have its own `blank`."""
        sessions = self._snapshot.sessions
        titles = {(sessions[name].record.settings.title, self.gate.has_own_blank(name)) for name in session_ids}
        return [TitleChat(title, has_own_blank=True) if own else self._found(title) for title, own in sorted(titles)]

    def _found(self, title: str) -> TitleChat:
        """A card of two releases blanks what was found in either."""
        rows = self._rows.get(title, [])
        return TitleChat(
            title,
            tuple(dict.fromkeys(tuple(each) for row in rows for each in row["rectangles"])),
            max((row["frames_read"] for row in rows), default=0),
            max((row["sessions_without_video"] for row in rows), default=0),
            all(row["is_whole"] for row in rows),
        )


def chat_in_words(titles: Sequence[TitleChat], name_of: Callable[[str], str] = str) -> list[str]:
    """Return the sentences that say what is blanked. `name_of` gives a title as it may be shown."""
    read = [each for each in titles if each.frames_read]
    shares = [f"{name_of(t.title)} ({percent(share_of(t.rectangles))} of the picture)" for t in read if t.rectangles]
    clear = [f"{name_of(t.title)} ({counted(t.frames_read, 'frame')} read)" for t in read if not t.rectangles]
    own = [name_of(each.title) for each in titles if each.has_own_blank]
    sentences = {
        "The places where lines of text come and go are black in {}.": shares,
        "No place with lines of text that come and go was found in {}.": clear,
        "The publisher's own choice of rectangles, which may be none, holds in {}.": own,
    }
    return _filled(sentences) + chat_warnings(titles, name_of)


def chat_warnings(titles: Sequence[TitleChat], name_of: Callable[[str], str] = str) -> list[str]:
    """Return the sentences that say what was not read, or was read and not blanked."""
    read = [each for each in titles if each.frames_read]
    cut = [name_of(each.title) for each in read if not each.is_whole]
    gone = [f"{name_of(t.title)} ({counted(n, 'session')})" for t in read if (n := t.sessions_without_video)]
    unread = [name_of(each.title) for each in titles if not each.frames_read and not each.has_own_blank]
    return _filled(
        {
            "To leave most of the picture, some rare lines that may be chat stay in {}.": cut,
            "The video is gone in {}, so only stored samples of it were read for chat.": gone,
            "No frame was read for chat in {}, and nothing is blanked for it.": unread,
        }
    )


def _filled(sentences: dict[str, list[str]]) -> list[str]:
    """Names are sorted as they are shown, since the order of the real ones would hint at them."""
    return [sentence.format(listed(sorted(names))) for sentence, names in sentences.items() if names]
