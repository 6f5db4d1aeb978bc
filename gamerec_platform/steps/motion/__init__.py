"""The camera's speed and angular rate in a session's windows, from its pose or from its picture."""
