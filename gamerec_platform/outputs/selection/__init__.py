"""Selections of a release's most varied clips."""
