"""The steps that look across the sessions of a release, or of the whole home."""
