"""A session's clips, and the marks by which a copy of its footage is found."""
