"""What the app keeps between requests. All else is read anew, since commands and other tabs change the home too."""

import threading
from collections.abc import Callable
from datetime import date

import numpy as np

from gamerec_platform.build.sessions import SessionSteps
from gamerec_platform.build.snapshot import Snapshot
from gamerec_platform.outputs.inspection.of_session import audited_outputs
from gamerec_platform.outputs.selection.of_release import model_of
from gamerec_platform.review.reel import Reel
from gamerec_platform.steps.embedding.model import Model
from gamerec_platform.store.home import Home

MOST_REELS = 3  # Each holds a session's rows and two decoders.


class Desk:
    def __init__(self, open_home: Callable[[], Home], author: str | None) -> None:
        self.open_home, self.author = open_home, author
        self._reels, self._reels_lock = dict[str, tuple[object, Reel]](), threading.Lock()
        self._model: tuple[object, Model] | None = None
        self._model_lock = threading.Lock()

    def reel(self, home: Home, session_id: str) -> Reel:
        """It is opened again when a run, a new restriction or the date may have changed what it shows."""
        record = home.restricted_session(session_id)
        outputs = audited_outputs(SessionSteps(home, record))
        state = record, {name: output.path for name, output in outputs.items()}, date.today()
        with self._reels_lock:
            known_state, reel = self._reels.pop(session_id, (None, None))
            if reel is None or known_state != state:
                if reel:
                    reel.close()
                reel = Reel(record, outputs, home.storage.locate(record.recording.root))
            self._reels[session_id] = state, reel  # The one that was used last comes last.
            if len(self._reels) > MOST_REELS:
                self._reels.pop(next(iter(self._reels)))[1].close()
        return reel

    def embedding_of(self, snapshot: Snapshot, text: str) -> np.ndarray:
        """The model is loaded by the first search, and again only after a run with another one."""
        names = {session.record.model for session in snapshot.sessions.values()}
        with self._model_lock:
            if self._model is None or self._model[0] != names:
                self._model = names, model_of(snapshot)
            return self._model[1].embed_texts([text])[0]
