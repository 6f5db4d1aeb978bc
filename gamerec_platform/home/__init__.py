"""Looking after a home: taking sessions in and out, releases, revisions and migrations."""
