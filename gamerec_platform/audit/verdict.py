"""From findings and lags to one word."""

from collections.abc import Mapping, Sequence

from gamerec_platform.audit.lag import StreamSync
from gamerec_platform.findings import DOUBTS, Code, Finding


def decide(findings: Sequence[Finding], syncs: Mapping[str, StreamSync], quick: bool) -> tuple[str, list[Finding]]:
    """The verdict, and for `unverified` a finding that says why."""
    errors = {finding.code for finding in findings if finding.severity == "error"}
    if errors:
        return ("unreadable" if errors == {Code.UNREADABLE} else "withheld"), []
    deciding = ["depth"] if "depth" in syncs else list(syncs)
    if doubts := sorted({DOUBTS[f.code] for f in findings if f.code in DOUBTS and f.severity == "warning"}):
        reason = "; ".join(doubts)
    elif unmatched := [stream for stream, sync in syncs.items() if sync.matches_nowhere]:
        reason = f"part or all of the {' and the '.join(unmatched)} stream could not be matched to the picture"
    elif not syncs:
        reason = "it has no depth, pose or input to hold against the picture"
    elif all(syncs[stream].lag_frames is None for stream in deciding):
        reason = f"there is too little signal to measure the lag of {' or '.join(deciding)}"
    elif quick:
        return "unverified", [
            Finding("warning", Code.QUICK_AUDIT, "Not certified: a quick audit can miss a short slip.")
        ]
    else:
        return "certified", []
    return "unverified", [Finding("warning", Code.NOT_VERIFIED, f"Not certified: {reason}.")]
