"""The streams that are held to the picture without deciding its verdict: the sound, the normals and other pictures.

A fault in one of them keeps that stream out of exports. docs/other-streams.md explains the method.
"""
