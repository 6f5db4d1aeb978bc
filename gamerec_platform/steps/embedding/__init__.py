"""Embed a session's sampled frames and their depth."""
