"""Decoding of video, depth and audio."""
