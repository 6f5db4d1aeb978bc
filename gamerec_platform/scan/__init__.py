"""One streaming pass over a session's media: hashes, counts, timestamps, evidence for the audit, and samples."""

from gamerec_platform.scan.job import ScanJob
from gamerec_platform.scan.supervisor import scan_in_child

VERSION = 2

__all__ = ["VERSION", "ScanJob", "scan_in_child"]
