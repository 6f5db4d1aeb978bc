"""Score each stream against the picture at every lag, and follow its lag through a session."""
