"""Every reason for which a session, or a stretch of one, may not leave the home."""

from enum import StrEnum


class Bar(StrEnum):
    """The values are stored, and are what users read and type."""

    # These bar a whole session.
    NOT_TRAINABLE = "non-trainable"
    NOT_REDISTRIBUTABLE = "not redistributable"
    EXPIRED = "past delete_by"
    STALE_VERDICT = "awaiting a new audit"
    UNVERIFIED = "unverified"

    # These bar a stretch.
    EXCLUDED = "excluded"
    MISALIGNED = "misaligned"
    TYPING = "typing"
    MENU = "menu"
    BLACK = "black"
    UNFOCUSED = "unfocused"
    UNCONTROLLED = "uncontrolled"
    ZOOMED = "zoomed"
    UNPROVED = "unproved"
    OTHER_SHAPE = "another shape"
    IDLE = "idle"
    DUPLICATES = "duplicates"
