"""A release as clips for training. `selection` chooses the sessions, and `write` exports them.

Nothing is imported here, because every command reads `options` for its flags.
"""

VERSION = 2
