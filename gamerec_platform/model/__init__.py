"""What the whole package speaks of: a recording, the settings, the schemas, findings and errors."""
