"""Find where the pictures of each title show chat. docs/privacy.md has the rules."""
