"""What each frame shows: play, a rest, a menu or motion that nobody controls; and where the picture cuts.

The audit marks these before it judges anything, and later steps read its marks.
"""
