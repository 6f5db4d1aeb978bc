"""Find the sessions that a mapping describes, and read their logs by it."""
