"""Change a title's `blank`, so that every later output has it."""

import os
import shutil
import tempfile
from pathlib import Path

import tomlkit

from gamerec_platform.model.errors import UsageError
from gamerec_platform.model.settings import Blanks, TitleSettings, folded
from gamerec_platform.store.home import SETTINGS_FILE, Home
from gamerec_platform.store.records import SessionRecord


def change_rectangles(home: Home, session_id: str, added: Blanks, removed: Blanks) -> None:
    """Store the change with each session of the title. The caller holds the lock on the records.

    It is given as a difference, so that two tabs do not undo each other's work.
    """
    title = home.settings_today(home.session(session_id)).title
    own = [each for each in home.sessions.all() if folded(home.settings_today(each).title) == folded(title)]
    table = home.settings.titles.get(title, TitleSettings())

    def changed(record: SessionRecord) -> Blanks:
        known = home.restricted(record).restrictions.blank
        return tuple(each for each in dict.fromkeys((*known, *added)) if each not in removed)

    if table.blank is not None:  # The settings' list would overrule the stored ones at the next command.
        _rewrite_setting(home, title, changed(own[0]))
    for record in own:
        titles = {title: table.model_copy(update={"blank": changed(record)})}
        settings = home.settings.model_copy(update={"titles": titles})
        restrictions = record.restrictions.under(settings, record.recording.source, title)
        home.sessions.put(record.session_id, record.model_copy(update={"restrictions": restrictions}))


def _rewrite_setting(home: Home, title: str, blank: Blanks) -> None:
    """The rest of the file stays as its owner wrote it. So does its mode, since it may hold passwords."""
    path = (home.config or home.path / SETTINGS_FILE).resolve()
    document = tomlkit.parse(path.read_text("utf-8-sig") if path.exists() else "")
    if "blank" not in document.get("titles", {}).get(title, {}):
        raise UsageError(
            f"the rectangles of {title!r} come from a settings file that is gone; start gamerec review with --config"
        )
    document["titles"][title]["blank"] = list(map(list, blank))
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(descriptor, "w", encoding="utf-8") as file:
            file.write(tomlkit.dumps(document))
            file.flush()
            os.fsync(descriptor)
        shutil.copymode(path, name)
        Path(name).replace(path)
    finally:
        Path(name).unlink(missing_ok=True)
