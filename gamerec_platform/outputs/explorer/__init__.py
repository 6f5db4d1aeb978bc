"""The explorer, an offline page of a release's maps."""
