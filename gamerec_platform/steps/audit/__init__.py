"""The sync audit. It judges what the scan and the streams stored, and opens no source file."""
