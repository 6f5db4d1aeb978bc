"""Captions from a vision-language server that the user names."""
