"""All that a scan needs, in a form that can be sent to a child process."""

from dataclasses import dataclass

from gamerec_platform.session import Recording
from gamerec_platform.settings.recordings import SampleSettings
from gamerec_platform.store.outputs import Result
from gamerec_platform.store.storage import Storage


@dataclass(frozen=True)
class ScanJob:
    recording: Recording
    storage: Storage
    samples: SampleSettings | None = None  # None takes none
    quick: bool = False
    threads: int = 0  # for each decoder; 0 leaves it to FFmpeg
    takes_evidence: bool = True  # without, packets are counted and only the samples are decoded
    index: Result | None = None  # of an earlier scan, which spares the counting too
