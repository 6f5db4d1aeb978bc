"""The sync audit: it judges what the scan and the streams stored, and opens no source file."""

from gamerec_platform.audit.stage import audit_session

__all__ = ["audit_session"]
