"""The evidence for a session's verdict, as a page."""
