"""The sync audit: it judges what the scan and the streams stored, and opens no source file."""

from gamerec_platform.audit.stage import audit_session

VERSION = 1

__all__ = ["VERSION", "audit_session"]
