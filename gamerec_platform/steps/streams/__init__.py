"""A session's logs, screened and placed on the video's frames."""
