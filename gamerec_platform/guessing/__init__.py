"""`gamerec layout guess`: draft a mapping for unknown files, and settle it against the pixels."""
