"""One streaming pass over a session's media: hashes, counts, timestamps, evidence for the audit, and samples."""
