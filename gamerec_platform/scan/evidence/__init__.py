"""What the audit needs from the pixels, gathered in one pass and independent of logs and tolerances."""

from gamerec_platform.scan.evidence.collector import EvidenceCollector

__all__ = ["EvidenceCollector"]
