"""One reader for each supplier's layout. docs/layouts.md says how to add one."""
