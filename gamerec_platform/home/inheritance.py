"""A new session's first record, with the restrictions that the home already knows to apply to it."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from functools import cached_property

from gamerec_platform.model.recording import RecordingInfo
from gamerec_platform.model.restrictions import Restriction, Restrictions
from gamerec_platform.model.settings import UNKNOWN_TITLE, folded, lies_in
from gamerec_platform.store.home import Home
from gamerec_platform.store.records import Removal, SessionRecord


class Inheritance:
    """The run that finds a session may lack the settings that restricted its delivery, its title or its video."""

    def __init__(self, records: Iterable[SessionRecord]) -> None:
        self._restricted = [record for record in records if record.restrictions != Restrictions()]

    def first_record(self, home: Home, recording: RecordingInfo) -> SessionRecord:
        settings = home.settings.for_session(recording.source, recording.layout, recording.title)
        of_its_folder = Restrictions(terms=tuple(each for each in self._terms if lies_in(recording.source, each.path)))
        marks = (*_title_marks(recording, settings.title), *_video_marks(recording))
        removal = home.removals.get(Removal.name_of(recording.session_id)) or Removal()
        of_its_kind = (each for mark in marks for each in self._by_mark[mark])
        restrictions = Restrictions.joined(
            [of_its_folder, removal.restrictions.placed_at(recording.root), *of_its_kind]
        )
        return SessionRecord(recording=recording, settings=settings, model="", restrictions=restrictions)

    @cached_property
    def _terms(self) -> set[Restriction]:
        return {term for record in self._restricted for term in record.restrictions.terms}

    @cached_property
    def _by_mark(self) -> defaultdict[Hashable, dict[Restrictions, None]]:
        found = defaultdict[Hashable, dict[Restrictions, None]](dict)
        for record in self._restricted:
            for mark in _title_marks(record.recording, record.settings.title):
                found[mark][Restrictions(blank=record.restrictions.blank)] = None
            for mark in _video_marks(record.recording):
                found[mark][record.restrictions] = None
        return found


def _title_marks(recording: RecordingInfo, title: str) -> set[Hashable]:
    return {folded(each) for each in (recording.title, title) if each and each != UNKNOWN_TITLE}


def _video_marks(recording: RecordingInfo) -> Iterator[Hashable]:
    """Some layouts take the id from a folder's name, so the same video can come again as another session.

    A move keeps its files' times, and a copy keeps their names.
    """
    if videos := recording.present("video"):
        yield tuple((file.size_bytes, file.version) for file in videos)
        yield tuple((file.size_bytes, file.path) for file in videos)
