"""Records test sessions: a seeded bot plays Freedoom in ViZDoom, and faults are planted afterwards.

Freedoom's art is BSD-3-Clause, by the contributors to the Freedoom project.
"""
