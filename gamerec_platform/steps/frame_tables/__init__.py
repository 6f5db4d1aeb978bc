"""A kept session's final tables."""
